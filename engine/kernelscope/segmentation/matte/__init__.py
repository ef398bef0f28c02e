"""Soft cut-outs: from a hard mask to an alpha channel and the colours under it."""
