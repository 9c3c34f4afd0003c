"""Write seeded, synthetic inputs of any size, which are the same at any number of ranks."""
