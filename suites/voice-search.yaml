# One Transformer Transducer decoding streaming and not, trained with and without constrained
# alignment. docs/elastic-small.md says how to make the data.
name: voice-search
notes:
  - The queries are synthetic speech, with the synthesiser's own word times. None was trained on, nor was the unseen voice.
  - AN4 is real speech from Carnegie Mellon University, with machine word times.
normalizer: basic
slices: [voice]
datasets:
  - {name: queries, path: ../data/queries/test.jsonl}
  - {name: an4, path: ../data/an4-test.jsonl}
measure:
  rtf: {repeats: 3}
  streaming: {chunk_ms: [240], paced_audio_s: 20}
systems:
  - name: unconstrained
    adapter: elastic
    options: {checkpoint: transformer-transducer}
    threads: 1
  - name: constrained
    adapter: elastic
    options: {checkpoint: transformer-transducer-constrained}
    threads: 1
