"""Slabs, reductions, shuffles, failure handling and the phase clock. Knows no job and no file."""
