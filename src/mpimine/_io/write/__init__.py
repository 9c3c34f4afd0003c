"""Results and converted inputs, written by all ranks, whole or not at all."""
