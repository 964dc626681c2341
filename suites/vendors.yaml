# A template for choosing between hosted services and local engines. Keep the systems that you
# want, point `datasets` at your own audio, set each service's key, and look before you send:
#   asrbench check suites/vendors.yaml    # which hosts get how many minutes, and the cost
#   asrbench run suites/vendors.yaml
# To see costs, give a system its price, in any one currency:
#   price: {per_audio_hour: 0.36}    or    price: {per_machine_hour: 0.10}
# To boost names and jargon, give each system the same `keywords: [...]` in its options.
name: vendors
boundary: file-to-text
warmup: 1
datasets:
  - {name: demo, path: "asrbench:demo"}
measure:
  rtf: {repeats: 3}
  streaming: {chunk_ms: [200], paced_audio_s: 120, trailing_silence_s: 3}
  throughput: {workers: 2}
  # Ask a vendor before you load its service; your plan's limits show up as errors.
  # load: {streams: [1, 5, 20], requests_per_s: [1, 5], p95_ms: 1000}
systems:
  - name: openai                # key: OPENAI_API_KEY
    adapter: openai
    options: {model: gpt-transcribe}
  - name: openai-live           # key: OPENAI_API_KEY
    adapter: openai-realtime
    options: {model: gpt-live-transcribe}
  - name: groq
    adapter: openai
    options:
      base_url: https://api.groq.com/openai/v1
      model: whisper-large-v3-turbo
      api_key_env: GROQ_API_KEY
  - name: deepgram              # key: DEEPGRAM_API_KEY
    adapter: deepgram
    options: {model: nova-3, endpointing_ms: 400, params: {mip_opt_out: true}}
  - name: flux                  # key: DEEPGRAM_API_KEY
    adapter: deepgram-flux
  - name: assemblyai-live       # key: ASSEMBLYAI_API_KEY
    adapter: assemblyai
    options: {min_turn_silence_ms: 400}
  - name: assemblyai            # key: ASSEMBLYAI_API_KEY
    adapter: assemblyai-file
  - name: elevenlabs            # key: ELEVENLABS_API_KEY
    adapter: elevenlabs
    options: {endpointing_ms: 400}
  - name: speechmatics          # key: SPEECHMATICS_API_KEY
    adapter: speechmatics
    options: {endpointing_ms: 400}
  - name: soniox                # key: SONIOX_API_KEY
    adapter: soniox
    options: {endpointing_ms: 500}
  - name: azure                 # key: AZURE_SPEECH_KEY
    adapter: azure
    options: {region: eastus, endpointing_ms: 400}
  - name: faster-whisper
    adapter: faster-whisper
    options: {model: small, compute_type: int8}
    threads: 2

  # These need the extra of their name, and an account's details.
  # - {name: aws-live, adapter: aws, options: {region: us-east-1}}
  # - {name: aws, adapter: aws-file, options: {region: us-east-1, bucket: my-bucket}}
  # - {name: google, adapter: google, options: {project: my-project, model: chirp_3}}

  # Servers of your own. State `hardware` and `beam_size`, or they read "undisclosed".
  # - name: vllm
  #   adapter: openai
  #   options: {base_url: "http://127.0.0.1:8000/v1", model: openai/whisper-large-v3}
  #   hardware: one L4
  # - name: voxtral
  #   adapter: vllm-realtime
  #   options: {base_url: "ws://127.0.0.1:8000/v1", model: mistralai/Voxtral-Mini-4B-Realtime-2602}
  # - {name: riva, adapter: riva, options: {base_url: "http://127.0.0.1:50051"}}
  # - {name: wyoming, adapter: wyoming, options: {base_url: "tcp://127.0.0.1:10300"}}
  # - {name: vosk, adapter: vosk, options: {base_url: "ws://127.0.0.1:2700"}}
  # - {name: sherpa, adapter: sherpa-onnx, options: {base_url: "ws://127.0.0.1:6006"}}
  # - name: whisper.cpp
  #   adapter: command
  #   options: {command: [whisper-cli, -m, ggml-base.en.bin, -nt, -np, -f, "{audio}"]}
