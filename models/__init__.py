"""Pixels to pixels: networks, their data and their training. Knows nothing of the line."""
