# The topline: it always sees the whole utterance.
extends: elastic-short.yaml
model: {full_context: 1}
