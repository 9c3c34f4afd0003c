"""Check that MPI, its launcher and the file system work together."""
