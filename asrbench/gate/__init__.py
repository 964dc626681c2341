"""The gate: a verdict on a candidate from calls interleaved with its baseline's."""
