# The elastic model on the baselines' budget: about 5 minutes of audio.
extends: ../parakeet.yaml
datasets:
  - {name: speakers, path: ../../data/LibriSpeech/train-clean-100-speakers}
steps: 40
batch_size: 1
warmup_steps: 5
