"""The square round a hole that is worth inpainting. Time goes by area, so distant wood is left out."""

import math

CONTEXT_PX = 24  # the least that an inpainter sees on each side of a hole


def side_around(hole_px: float, step_px: int) -> int:
    """The least multiple of `step_px` that holds a hole of this length with its context."""
    return math.ceil((hole_px + 2 * CONTEXT_PX) / step_px) * step_px


def square_around(centre: tuple[float, float], side_px: int, shape: tuple[int, ...]) -> tuple[slice, slice]:
    """Rows and columns round a row and a column, moved to lie inside a picture of this shape."""
    top, left = (
        max(0, min(math.floor(middle - side_px / 2), size - side_px))
        for middle, size in zip(centre, shape, strict=True)
    )
    return slice(top, top + side_px), slice(left, left + side_px)
