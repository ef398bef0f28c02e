"""The head for deep features: each patch votes for the box that it lies in."""
