"""The Embed workspace."""
