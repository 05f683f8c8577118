"""Tools that take files in and put files out, with no line running."""
