# A baseline that is trained at one width.
extends: elastic-short.yaml
model: {chunk_ms: [160, 160]}
