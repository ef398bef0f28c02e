"""The commands. Headless ones never import Qt."""
