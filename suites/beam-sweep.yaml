# Where does a wider beam pay? Whisper on clean, hard, noisy and non-English speech.
# LibriSpeech (CC BY 4.0; Panayotov, Chen, Povey and Khudanpur, openslr.org/12) goes in
# data/LibriSpeech. FLEURS (CC BY 4.0; Google, Conneau et al. 2022) goes in data/fleurs, as audio
# named fleurs-LANGUAGE-NUMBER with a .txt beside each. Install: pip install ".[whisper]"
# The limits suit a few minutes on two cores. Raise them to settle small differences.
name: beam-sweep
datasets:
  # 30 s is one Whisper window; past it, long-form decoding would blur the beam's effect.
  - {name: clean, path: ../data/LibriSpeech/test-clean, max_duration_s: 30, limit: 21}
  - {name: other, path: ../data/LibriSpeech/test-other, max_duration_s: 30, limit: 21}
  - name: noisy   # the clips of `clean`, under white noise
    path: ../data/LibriSpeech/test-clean
    max_duration_s: 30
    limit: 21
    snr_db: [5]
    keep_clean: false
  - {name: german, path: ../data/fleurs, include: "*-de-*", language: de, max_duration_s: 30, limit: 6}
  - {name: spanish, path: ../data/fleurs, include: "*-es-*", language: es, max_duration_s: 30, limit: 6}
  - {name: french, path: ../data/fleurs, include: "*-fr-*", language: fr, max_duration_s: 30, limit: 6}
systems:
  - {name: whisper-tiny, adapter: whisper, options: {model: openai/whisper-tiny}}
measure:
  beam: {sizes: [1, 2, 5]}
