"""Saved classes, detectors and metrics."""
