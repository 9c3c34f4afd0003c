"""What the compiled kernels share: growing memory, the choice of vector instructions, and tables of keys."""
