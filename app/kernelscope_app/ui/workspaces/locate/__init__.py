"""The Locate workspace: box a few objects, and find them in new images."""
