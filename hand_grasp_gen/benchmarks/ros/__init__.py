"""Driving the node from outside, for the benchmarks, the tests and `./scripts/run ros`."""
