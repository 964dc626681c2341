# The default checkpoint: the same model, trained for longer.
extends: elastic-short.yaml
steps: 8000
batch_size: 96
augment: {tempo: 0.18, warp: 0.14, colour_db: 5, time_masks_per_s: 1.5}
