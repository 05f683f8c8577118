"""All that the line keeps: one SQLite database, and a folder of pictures."""
