"""The nouns: images, marks on them, and tables."""
