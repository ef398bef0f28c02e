"""Painted classes: from strokes to a class for every pixel."""
