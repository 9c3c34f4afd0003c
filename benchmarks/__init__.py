"""Every figure that the docs publish, on seeded, synthetic data: `python -m benchmarks`."""
