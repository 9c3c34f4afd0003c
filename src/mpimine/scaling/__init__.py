"""Speedup, scaleup and sizeup experiments. This package starts MPI jobs, and so never imports MPI."""
