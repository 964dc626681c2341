# Local engines and two real servers on one boundary. The script starts the servers on loopback:
#   python scripts/servers.py asrbench run suites/servers.yaml
name: servers
notes:
  - Both servers run whisper-tiny on the same machine as the client, so the network adds almost
    nothing. Each is the peer of a local row, `whisper` or `faster-whisper`.
  - "`transformers serve` detects the language itself, and reads only a clip's first 30 s."
  - The audio is from LibriSpeech (Panayotov, Chen, Povey and Khudanpur; CC BY 4.0).
boundary: file-to-text
warmup: 2
datasets:
  - {name: test-clean, path: ../data/LibriSpeech/test-clean, limit: 18}
measure:
  rtf: {bands: [3, 10], repeats: 3}
systems:
  - {name: pocketsphinx, adapter: pocketsphinx}
  - {name: wav2vec2, adapter: ctc, device: cpu, threads: 2}
  - {name: whisper, adapter: whisper, options: {model: openai/whisper-tiny}, device: cpu, threads: 2}
  - name: faster-whisper
    adapter: faster-whisper
    options: {model: ../data/whisper-tiny-ct2, compute_type: int8}
    device: cpu
    threads: 2
    measure:
      rtf: {repeats: 3}
      throughput: {batch_size: 4}
  - name: transformers-serve
    adapter: openai
    options: {base_url: "http://127.0.0.1:18000/v1", model: openai/whisper-tiny}
    beam_size: 1
    hardware: the client's machine, 2 threads, float32
    measure:
      rtf: {repeats: 3}
      load: {requests_per_s: [2], duration_s: 32, p95_ms: 2000}
  - name: wyoming-faster-whisper
    adapter: wyoming
    options: {base_url: "tcp://127.0.0.1:18300"}
    beam_size: 1
    hardware: the client's machine, 2 threads, int8
    measure:
      rtf: {repeats: 3}
      load: {requests_per_s: [2], streams: [8], duration_s: 32, p95_ms: 2000}
