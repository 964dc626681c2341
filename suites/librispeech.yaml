# Three engines on LibriSpeech (CC BY 4.0; Panayotov, Chen, Povey and Khudanpur, openslr.org/12).
# Put your copy in data/LibriSpeech, or change the paths. Install: pip install ".[whisper,ctc]"
# The whole splits take hours on a small machine: add `limit: 100` to each dataset for a sample.
name: librispeech
datasets:
  - {name: test-clean, path: ../data/LibriSpeech/test-clean}
  - {name: test-other, path: ../data/LibriSpeech/test-other}
systems:
  - {name: pocketsphinx, adapter: pocketsphinx}
  - {name: whisper-tiny, adapter: whisper, options: {model: openai/whisper-tiny}}
  - {name: wav2vec2-base, adapter: ctc, options: {model: facebook/wav2vec2-base-960h}}
measure:
  rtf: {repeats: 1}   # 3 or more to settle differences in speed
