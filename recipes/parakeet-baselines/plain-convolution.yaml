# A baseline that convolves each chunk alone.
extends: elastic.yaml
model: {boundary_aware: false}
