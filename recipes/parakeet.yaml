# The packaged `parakeet` checkpoint: train parakeet-first.yaml, and then this.
datasets:
  - {name: mini, path: ../data/LibriSpeech/train-clean-5, limit: 560}
  - {name: speakers, path: ../data/LibriSpeech/train-clean-100-speakers}
  - {name: common-voice, path: ../data/common-voice, limit: 300}
model:
  base: nvidia/parakeet-tdt-0.6b-v3
  revision: 541d1f99c6b0c3cd0b11a95167540bb8edefd82b
start_from: ../checkpoints/parakeet-first
seed: 1
learning_rate: 0.0004
warmup_steps: 10
steps: 480
save_every: 50
