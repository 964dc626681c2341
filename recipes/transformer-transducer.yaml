# One model for streaming and non-streaming decoding, after Tripathi et al. (arXiv 2010.03192).
extends: elastic-short.yaml
model:
  front_end: stacked
  block: transformer
  feed_forward: 768
  chunk_ms: [120, 480]
  full_context: 0.4
