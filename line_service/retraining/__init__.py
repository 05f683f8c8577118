"""From the line's own sheets to a better model on the line."""
