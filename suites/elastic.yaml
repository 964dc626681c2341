# The elastic model at four widths, and its baselines. docs/elastic-small.md says how to make the data.
# Afterwards, `python benchmarks/elastic_claims.py RUN` tests the paper's claims.
name: elastic
notes:
  - The queries are synthetic speech. AN4 is real speech from Carnegie Mellon University, with machine word times.
  - All systems but `elastic` had the same training budget, so compare the baselines with `elastic-short`.
normalizer: basic
slices: [voice]
datasets:
  - {name: an4, path: ../data/an4-test.jsonl}
  - {name: queries, path: ../data/queries/test.jsonl, limit: 400}
measure:
  streaming: {chunk_ms: [160, 320, 640, 1200], paced_audio_s: 20}
systems:
  - {name: elastic, adapter: elastic, threads: 1}
  - name: elastic-short
    adapter: elastic
    options: {checkpoint: elastic-short}
    threads: 1
    measure: {streaming: {chunk_ms: [160, 320, 640, 1200], paced_audio_s: 5}}
  - name: dedicated-160
    adapter: elastic
    options: {checkpoint: dedicated-160}
    threads: 1
    measure: {streaming: {chunk_ms: [160], paced_audio_s: 5}}
  - name: dedicated-320
    adapter: elastic
    options: {checkpoint: dedicated-320}
    threads: 1
    measure: {streaming: {chunk_ms: [320], paced_audio_s: 5}}
  - name: plain-convolution
    adapter: elastic
    options: {checkpoint: plain-convolution}
    threads: 1
    measure: {streaming: {chunk_ms: [160], paced_audio_s: 5}}
  - name: full-context
    adapter: elastic
    options: {checkpoint: full-context}
    threads: 1
    measure: {accuracy: {}}
