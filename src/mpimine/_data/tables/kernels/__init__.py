"""Compiled loops, which take and return arrays and know neither MPI nor files."""
