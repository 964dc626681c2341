"""Normalisers, error rates and word timing."""
