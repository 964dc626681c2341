# The elastic model without the boundary-aware convolution.
extends: elastic-short.yaml
model: {boundary_aware: false}
