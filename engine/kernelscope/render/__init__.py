"""Pictures for people to look at. Never a model's input."""
