"""Turns data and a recipe into a bundle."""
