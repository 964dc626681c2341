# The first stage of the packaged `parakeet`. No transcript is read: the teacher is the base model itself.
datasets:
  - {name: mini, path: ../data/LibriSpeech/train-clean-5, limit: 1150}
  - {name: speakers, path: ../data/LibriSpeech/train-clean-100-speakers}
  - {name: common-voice, path: ../data/common-voice, limit: 750}
model:
  base: nvidia/parakeet-tdt-0.6b-v3
  revision: 541d1f99c6b0c3cd0b11a95167540bb8edefd82b
steps: 820
save_every: 50
heard_ms: 0
hidden_weight: 6
hidden_share: 1
gain_db: 12
