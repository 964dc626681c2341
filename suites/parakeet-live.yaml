# The `parakeet` checkpoint live: word delay at four widths, buffered streaming of its base model
# with the same look-ahead, and eight calls at once. It takes about seven minutes on two cores.
# LibriSpeech is CC BY 4.0 (Panayotov, Chen, Povey and Khudanpur, openslr.org/12).
name: parakeet-live
notes:
  - So few clips give delays, but only a rough WER. The `parakeet` report has all of test-clean.
normalizer: english
datasets:
  - {name: test-clean, path: ../data/LibriSpeech/test-clean, max_duration_s: 15, limit: 16}
systems:
  - name: parakeet
    adapter: elastic
    threads: 2
    options: {checkpoint: parakeet}
    measure:
      streaming: {chunk_ms: [160, 320, 640, 1200], paced_audio_s: 12}
      load: {streams: [8], chunk_ms: 320, p95_ms: 500, duration_s: 60}
  - name: base-buffered
    adapter: transformers
    threads: 2
    options:
      model: nvidia/parakeet-tdt-0.6b-v3
      revision: 541d1f99c6b0c3cd0b11a95167540bb8edefd82b
      dtype: bfloat16
      left_context_ms: 10000
      right_context_ms: 240
    measure:
      streaming: {chunk_ms: [320], paced_audio_s: 12}
  - name: parakeet-per-core    # a worker for each core, which share the calls
    adapter: elastic
    threads: 1
    options: {checkpoint: parakeet}
    measure:
      load: {streams: [8], chunk_ms: 320, p95_ms: 500, duration_s: 60}
