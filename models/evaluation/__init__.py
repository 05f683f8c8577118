"""Scores models against held-out pictures, and writes reports."""
