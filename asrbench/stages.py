"""The six stages between an audio file and its text, and the named timer boundaries."""

STAGES = ("audio_decode", "resample", "features", "forward", "search", "postprocess")
HARNESS_STAGES = STAGES[:2]
ADAPTER_STAGES = STAGES[2:]

BOUNDARIES = {
    "file-to-text": STAGES,
    "array-to-text": ADAPTER_STAGES,
    "model-only": ("forward", "search"),
}

#: Adapter time under no mark. It is inside every boundary.
UNMARKED = "unmarked"
