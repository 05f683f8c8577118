"""Light to frames: the sources of pictures, and the formats they come in."""
