# A baseline that is trained at one width.
extends: elastic.yaml
model: {chunk_ms: [160, 160]}
