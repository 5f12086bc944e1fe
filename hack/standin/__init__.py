"""A stand-in for every paid model provider, for tests, benchmarks and the demo."""
