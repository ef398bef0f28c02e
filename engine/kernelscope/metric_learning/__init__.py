"""Learning a distance metric from labelled rows."""
