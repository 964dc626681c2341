"""Adapters for recognisers that run in a server, one module per protocol."""
