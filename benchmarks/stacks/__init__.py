"""Benchmarks of volumes and of images larger than memory."""
