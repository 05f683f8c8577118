"""From camera pixels to true millimetres on the belt, and from a sheet to the cutter."""
