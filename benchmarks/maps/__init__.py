"""Benchmarks of maps of tables."""
