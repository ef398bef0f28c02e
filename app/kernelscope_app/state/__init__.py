"""What is open and set, with undo. No Qt."""
