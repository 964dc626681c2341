# The `parakeet` checkpoint at 320 ms, on all of LibriSpeech test-clean (CC BY 4.0; Panayotov, Chen,
# Povey and Khudanpur, openslr.org/12). It takes about 15 minutes on two cores.
name: parakeet
notes:
  - Each clip is encoded in one masked pass, which hears what a stream of 320 ms chunks hears.
normalizer: english
datasets:
  - {name: test-clean, path: ../data/LibriSpeech/test-clean}
warmup: 0
measure: [accuracy]
systems:
  - name: parakeet-320
    adapter: elastic
    beam_size: 8
    options: {checkpoint: parakeet, offline_chunk_ms: 320}
