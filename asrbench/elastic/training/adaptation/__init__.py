"""Adapting a pretrained Parakeet to stream, with its own offline output as the teacher."""
