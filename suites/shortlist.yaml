# Should we move from Whisper to Parakeet, on which runtime, and what does int8 buy?
# LibriSpeech (CC BY 4.0; Panayotov, Chen, Povey and Khudanpur, openslr.org/12) goes in
# data/LibriSpeech. To run it:
#   pip install ".[transformers,faster-whisper,whisper-cpp]"
#   python scripts/convert_whisper.py   # or set `model: tiny` below, to download converted copies
#   asrbench run suites/shortlist.yaml
# The limits and threads suit about eight minutes on two cores. Raise them on a larger machine.
name: shortlist
notes:
  - >-
    A CPU without bfloat16 instructions emulates them slowly, so Parakeet in bfloat16 gets only
    the few clips of `short`, beside float32 and int8.
baseline: whisper-tiny
datasets:
  - {name: test-clean, path: ../data/LibriSpeech/test-clean, max_duration_s: 30, limit: 36}
  - {name: short, path: ../data/LibriSpeech/test-clean, max_duration_s: 3, limit: 6}
systems:
  - name: whisper-tiny
    adapter: transformers
    threads: 2
    options: {model: openai/whisper-tiny}
    datasets: [test-clean]
  - name: whisper-tiny-ct2-int8
    adapter: faster-whisper
    threads: 2
    options: {model: ../data/whisper-tiny-ct2, compute_type: int8}
    datasets: [test-clean]
  - name: whisper-tiny-cpp
    adapter: whisper-cpp
    threads: 2
    options: {model: ../data/ggml-whisper-tiny.bin}
    datasets: [test-clean]
  - name: wav2vec2-base
    adapter: transformers
    threads: 2
    options: {model: facebook/wav2vec2-base-960h}
    datasets: [test-clean]
  - name: parakeet-float32
    adapter: transformers
    threads: 2
    options: {model: nvidia/parakeet-tdt-0.6b-v3, dtype: float32}
  - name: parakeet-int8
    adapter: transformers
    threads: 2
    options: {model: nvidia/parakeet-tdt-0.6b-v3, dtype: int8}
  - name: parakeet-bfloat16
    adapter: transformers
    threads: 2
    options: {model: nvidia/parakeet-tdt-0.6b-v3, dtype: bfloat16}
    datasets: [short]
measure:
  rtf: {repeats: 1}   # 3 or more to settle differences in speed
