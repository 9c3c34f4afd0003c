"""Seeded, synthetic inputs of any size, the same at any number of ranks."""
