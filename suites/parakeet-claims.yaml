# The paper's claims, on Parakeets that were each adapted on one small budget. It takes about a
# quarter of an hour on two cores, after as long in training:
#   for name in elastic dedicated-160 dedicated-320 full-context plain-convolution; do
#     asrbench train recipes/parakeet-baselines/$name.yaml --out checkpoints/parakeet-$name
#   done
#   asrbench run suites/parakeet-claims.yaml --out RUN
#   python benchmarks/elastic_claims.py RUN
# LibriSpeech is CC BY 4.0 (Panayotov, Chen, Povey and Khudanpur, openslr.org/12).
name: parakeet-claims
notes:
  - These are the short clips of test-clean. Short clips have a higher WER than the whole split.
  - Every system had the same training budget, which is about a sixtieth of the packaged checkpoint's.
normalizer: english
baseline: full-context
alignment_reference: full-context
schedule: blocks
warmup: 0
datasets:
  - {name: test-clean, path: ../data/LibriSpeech/test-clean, max_duration_s: 4.2}
measure: [accuracy]
systems:
  - {name: full-context, adapter: elastic, options: {checkpoint: ../checkpoints/parakeet-full-context}}
  - name: elastic-short
    adapter: elastic
    options: {checkpoint: ../checkpoints/parakeet-elastic}
    matrix: {options.offline_chunk_ms: [160, 320, 1200]}
  - {name: dedicated-160, adapter: elastic, options: {checkpoint: ../checkpoints/parakeet-dedicated-160}}
  - {name: dedicated-320, adapter: elastic, options: {checkpoint: ../checkpoints/parakeet-dedicated-320}}
  - name: plain-convolution
    adapter: elastic
    options: {checkpoint: ../checkpoints/parakeet-plain-convolution, offline_chunk_ms: 160}
