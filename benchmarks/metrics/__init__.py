"""Benchmarks of the metric learners."""
