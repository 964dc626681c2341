# The paper's claims, on Parakeets that were each adapted on one small budget, and the packaged
# checkpoint at four widths. It takes about half an hour on one core, after training:
#   for name in elastic dedicated-160 dedicated-320 full-context plain-convolution; do
#     asrbench train recipes/parakeet-baselines/$name.yaml --out checkpoints/parakeet-$name
#   done
#   asrbench run suites/parakeet-claims.yaml --out RUN
#   python benchmarks/elastic_claims.py RUN
# LibriSpeech is CC BY 4.0 (Panayotov, Chen, Povey and Khudanpur, openslr.org/12).
name: parakeet-claims
notes:
  - These are the short clips of test-clean. Short clips have a higher WER than the whole split.
  - All systems but `parakeet` and `base` had the same training budget, so compare the baselines with `elastic-short`.
normalizer: english
baseline: base
alignment_reference: base
datasets:
  - {name: test-clean, path: ../data/LibriSpeech/test-clean, max_duration_s: 4.2}
measure: [accuracy]
systems:
  - {name: base, adapter: elastic, threads: 1, options: {checkpoint: parakeet, adapted: false}}
  - name: parakeet
    adapter: elastic
    threads: 1
    options: {checkpoint: parakeet}
    matrix: {options.offline_chunk_ms: [160, 320, 640, 1200]}
  - name: elastic-short
    adapter: elastic
    threads: 1
    options: {checkpoint: ../checkpoints/parakeet-elastic}
    matrix: {options.offline_chunk_ms: [160, 320, 1200]}
  - name: dedicated-160
    adapter: elastic
    threads: 1
    options: {checkpoint: ../checkpoints/parakeet-dedicated-160}
  - name: dedicated-320
    adapter: elastic
    threads: 1
    options: {checkpoint: ../checkpoints/parakeet-dedicated-320}
  - name: plain-convolution
    adapter: elastic
    threads: 1
    options: {checkpoint: ../checkpoints/parakeet-plain-convolution, offline_chunk_ms: 160}
  - name: full-context
    adapter: elastic
    threads: 1
    options: {checkpoint: ../checkpoints/parakeet-full-context}
