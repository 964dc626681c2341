"""A streaming transducer whose one checkpoint serves any chunk width."""
