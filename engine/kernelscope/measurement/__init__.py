"""Sizes, places and intensities of labelled pixels."""
