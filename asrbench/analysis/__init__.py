"""Figures, comparisons and verdicts from samples. Nothing here runs a model."""
