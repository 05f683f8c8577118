"""The GPU stage. It holds no state: each lease names all that it needs, by hash."""
