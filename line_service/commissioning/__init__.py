"""Setting up a camera and a cutter, and trying each part of a line."""
