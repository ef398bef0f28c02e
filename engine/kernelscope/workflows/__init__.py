"""Each operation, assembled once: its spec, its steps and its exports."""
