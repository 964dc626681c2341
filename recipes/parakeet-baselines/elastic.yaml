# The elastic model on the baselines' budget: about 13 minutes of audio.
extends: ../parakeet.yaml
datasets:
  - {name: speakers, path: ../../data/LibriSpeech/train-clean-100-speakers}
start_from: null
learning_rate: 0.0005
steps: 60
batch_size: 1
warmup_steps: 8
