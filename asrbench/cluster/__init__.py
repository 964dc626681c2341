"""Spreading a run over a Ray cluster. Each node works on its own bench, as a local run does."""
