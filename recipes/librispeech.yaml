# A full-size model on LibriSpeech's 960 hours. It has NOT been trained: it is only known to run,
# and its settings are a starting point. The decoded audio takes 110 GB in the run's folder.
#   torchrun --nproc-per-node 8 -m asrbench train recipes/librispeech.yaml
datasets:
  - {name: clean-100, path: ../data/LibriSpeech/train-clean-100, share: 100}
  - {name: clean-360, path: ../data/LibriSpeech/train-clean-360, share: 360}
  - {name: other-500, path: ../data/LibriSpeech/train-other-500, share: 500}
subwords: 500
model:
  layers: 12
  dim: 512
  heads: 8
  feed_forward: 2048
  kernel: 15
  front_channels: 128
  left_frames: 64
  predictor_context: 2
  predictor_dim: 256
  joint_dim: 512
max_clip_s: 20
example_s: 20
batch_size: 128
steps: 100000
warmup_steps: 2000
learning_rate: 0.001
weight_decay: 0.05
augment: {tempo: 0.1, warp: 0.08, noise: 0.2, time_mask_ms: 300, time_masks_per_s: 0.6}
