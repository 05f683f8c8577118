"""Jobs, the links that carry them to a cutter, and a simulated cutter."""
