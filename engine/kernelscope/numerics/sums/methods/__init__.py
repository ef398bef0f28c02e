"""The ways to sum. Each is a `Plan`, with its compiled loops beside it."""
