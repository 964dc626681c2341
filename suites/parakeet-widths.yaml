# The `parakeet` checkpoint at four widths, against its base model: on samples of LibriSpeech (CC BY
# 4.0; Panayotov, Chen, Povey and Khudanpur, openslr.org/12), and on ten FLEURS clips in each of
# four languages (CC BY 4.0; Conneau et al.). It takes about 11 minutes on two cores.
name: parakeet-widths
notes:
  - Each clip is encoded in one masked pass, which hears what a stream of that chunk width hears.
normalizer: english
baseline: base
alignment_reference: base
datasets:
  - {name: test-clean, path: ../data/LibriSpeech/test-clean, limit: 160}
  - {name: test-other, path: ../data/test-other-100}
  - {name: fleurs-en, path: ../data/fleurs, include: "*-en-*", language: en}
  - {name: fleurs-de, path: ../data/fleurs, include: "*-de-*", language: de, normalizer: basic}
  - {name: fleurs-es, path: ../data/fleurs, include: "*-es-*", language: es, normalizer: basic}
  - {name: fleurs-fr, path: ../data/fleurs, include: "*-fr-*", language: fr, normalizer: basic}
warmup: 0
schedule: blocks
measure: [accuracy]
systems:
  - {name: base, adapter: elastic, beam_size: 8, options: {checkpoint: parakeet, adapted: false}}
  - name: parakeet
    adapter: elastic
    beam_size: 8
    options: {checkpoint: parakeet}
    matrix: {options.offline_chunk_ms: [160, 320, 640, 1200]}
