"""What is open, set and worked out. No Qt."""
