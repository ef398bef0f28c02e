"""The image viewer, its layers and its tools."""
