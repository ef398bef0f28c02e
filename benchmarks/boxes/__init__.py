"""Benchmarks of detectors and their boxes."""
