"""What the kernels share: growing memory, the choice of vector instructions, tables of keys."""
