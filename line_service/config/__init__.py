"""What a mill writes down: the line's settings, its products, and their recipes and dies."""
