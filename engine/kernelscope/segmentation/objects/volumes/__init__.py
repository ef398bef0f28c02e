"""Whole objects in volumes."""
