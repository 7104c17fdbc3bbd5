"""Helpers that the examples' tests and benchmarks share. No installed package imports them."""
