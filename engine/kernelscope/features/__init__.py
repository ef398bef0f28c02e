"""From an image to points with features."""
