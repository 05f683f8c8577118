"""The demo and the simulated cutter."""
