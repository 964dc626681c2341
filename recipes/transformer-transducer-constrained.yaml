# Constrained alignment: each word must be emitted by its reference end.
extends: transformer-transducer.yaml
max_delay_ms: 0
