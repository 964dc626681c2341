"""The default normaliser, which counts what was said and not how it was written."""
