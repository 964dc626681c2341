"""Manifests to clips, audio decoding, and duration bands."""
