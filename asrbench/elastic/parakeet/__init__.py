"""A pretrained Parakeet TDT model, adapted to stream at any chunk width."""
