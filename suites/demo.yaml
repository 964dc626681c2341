# Two engines on the packaged synthetic speech. Install: pip install ".[elastic]"
name: demo
notes:
  - The speech is synthetic, and the sample is small. This shows the tool; it ranks nothing.
datasets:
  - {name: queries, path: "asrbench:demo"}
systems:
  - name: pocketsphinx
    adapter: pocketsphinx
    # Tighter pruning than its default, and fewer settings, keep the demo short.
    options: {config: {maxhmmpf: 2000, topn: 2, fwdflat: false}}
    measure:
      rtf: {repeats: 3}
      streaming: {chunk_ms: [500], paced_audio_s: 3}
  - {name: elastic, adapter: elastic, threads: 1}
measure:
  rtf: {repeats: 3}
  batch: {sizes: [1, 2, 4, 8, 16], clip_s: 2.5}
  streaming: {chunk_ms: [200, 500, 1000], paced_audio_s: 3}
  beam: {sizes: [1, 2, 5]}
