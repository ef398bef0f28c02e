"""A description of the look of a whole picture, or of one object in it."""
