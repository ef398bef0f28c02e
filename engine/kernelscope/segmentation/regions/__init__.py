"""Automatic regions: a spectral embedding of superpixels, merged into a tree."""
