# The elastic model on the budget that it shares with its baselines.
# docs/elastic-small.md says how to make the two manifests.
datasets:
  - {name: an4, path: ../data/an4-train.jsonl, share: 0.7, splice: 0.8}
  - {name: queries, path: ../data/queries/train.jsonl, share: 0.3, splice: 0.2}
model:
  chunk_ms: [160, 1200]
  blank_penalty: 1
steps: 3000
batch_size: 32
