"""Soft cut-outs."""
