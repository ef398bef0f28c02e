"""Benchmarks of pictures as rows."""
