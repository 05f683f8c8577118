"""Every figure in docs/benchmarks.md comes from `python -m benchmarks`."""
