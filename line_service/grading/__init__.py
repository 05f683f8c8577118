"""Grades a sheet by a recipe, and plans the fewest punches that raise its grade. Pure geometry."""
