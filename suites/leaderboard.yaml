# The Open ASR Leaderboard's English sets and scoring, for any systems that you put below.
# Install: pip install ".[hub,transformers]". `asrbench check` lists what the first run downloads.
# docs/standard-sets.md says how this differs from the published table.
name: leaderboard
normalizer: leaderboard
boundary: array-to-text
datasets:   # For a quicker estimate, give each a `limit`.
  - {name: ami, path: "leaderboard:ami_cleaned"}
  - {name: earnings22, path: "leaderboard:earnings22"}
  - {name: gigaspeech, path: "leaderboard:gigaspeech_cleaned"}
  - {name: librispeech-clean, path: "leaderboard:librispeech_clean"}
  - {name: librispeech-other, path: "leaderboard:librispeech_other"}
  - {name: spgispeech, path: "leaderboard:spgispeech"}
  - {name: voxpopuli, path: "leaderboard:voxpopuli_cleaned_aa"}
systems:
  - {name: parakeet, adapter: transformers, options: {model: nvidia/parakeet-tdt-0.6b-v3}}
measure: [accuracy]
