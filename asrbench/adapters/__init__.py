"""The Adapter class, its discovery, and one module per engine or protocol."""
