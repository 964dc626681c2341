"""The families of speech model in transformers. Importing one imports torch."""
