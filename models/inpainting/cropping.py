"""The square round a hole that is worth inpainting. Time goes by area, so distant wood is left out."""

import math

CONTEXT_PX = 24  # the least that an inpainter sees on each side of a hole


def side_around(hole_px: float, step_px: int) -> int:
    """The least multiple of `step_px` that holds a hole of this length with its context."""
    return math.ceil((hole_px + 2 * CONTEXT_PX) / step_px) * step_px


def square_around(centre: tuple[float, float], side_px: int, shape: tuple[int, ...]) -> tuple[slice, slice]:
    """Rows and columns round a row and a column, moved to lie inside a picture of this shape."""
    row, column = centre
    height, width = shape
    return _span_around(row, side_px, height), _span_around(column, side_px, width)


def _span_around(middle: float, side_px: int, length_px: int) -> slice:
    centred = math.floor(middle - side_px / 2)
    start = max(0, min(centred, length_px - side_px))
    return slice(start, start + side_px)
