"""Notices, progress, settings, threads and folders: what every layer uses."""
