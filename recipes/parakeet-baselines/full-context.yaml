# The topline, which is trained on whole clips.
extends: elastic.yaml
model: {full_context: 1}
