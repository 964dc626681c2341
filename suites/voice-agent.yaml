# What does a caller wait for: Whisper or Parakeet behind a voice detector, or a streaming engine?
# LibriSpeech (CC BY 4.0; Panayotov, Chen, Povey and Khudanpur, openslr.org/12) goes in
# data/LibriSpeech. To run it:
#   pip install ".[elastic,transformers,vad]"
#   asrbench run suites/voice-agent.yaml
# Audio is played in real time, so the limits suit about seven minutes. Raise them for a p95.
name: voice-agent
notes:
  - The audio is read speech through a simulated telephone line. Callers pause more than readers.
  - PocketSphinx's model is for wideband audio, which a telephone line is not.
baseline: whisper-tiny
datasets:
  - name: test-clean
    path: ../data/LibriSpeech/test-clean
    max_duration_s: 4
    limit: 12
    degrade: [phone]
    keep_clean: false
systems:
  - {name: whisper-tiny, adapter: transformers, options: {model: openai/whisper-tiny}}
  - name: parakeet-int8
    adapter: transformers
    options: {model: nvidia/parakeet-tdt-0.6b-v3, dtype: int8}
  - {name: pocketsphinx, adapter: pocketsphinx}
  - name: elastic-parakeet
    adapter: elastic
    options: {checkpoint: parakeet}
    measure:
      turns: {silence_ms: [200, 500], max_wait_s: 1, chunk_ms: 320}
measure:
  turns: {silence_ms: [200, 500], max_wait_s: 1}
