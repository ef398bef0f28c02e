"""The Segment workspace."""
