# The packaged `parakeet` checkpoint. No transcript is read: the teacher is the base model itself.
datasets:
  - {name: mini, path: ../data/LibriSpeech/train-clean-5, limit: 750}
  - {name: speakers, path: ../data/LibriSpeech/train-clean-100-speakers}
  - {name: common-voice, path: ../data/common-voice, limit: 500}
model:
  base: nvidia/parakeet-tdt-0.6b-v3
  revision: 541d1f99c6b0c3cd0b11a95167540bb8edefd82b
steps: 1250
save_every: 50
