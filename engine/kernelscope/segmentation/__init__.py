"""Spectral segmentation of images."""
