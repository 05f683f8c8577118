"""The kinds of defect that the line itself names. A detector's bundle lists its own."""

CRACK = "crack"
KNOT_HOLE = "knot_hole"
CRACKED_KNOT = "cracked_knot"
KNOTS = frozenset({"live_knot", "dead_knot", CRACKED_KNOT, KNOT_HOLE})

UNKNOWN = "unknown"  # an area that no call explains
MISSING_WOOD = "missing_wood"  # from the sheet's rectangle
# A recipe need not name these. A sheet with one that it does not name is held. No punch is ever spent on them.
UNPATCHABLE = frozenset({UNKNOWN, MISSING_WOOD})
