"""Holes to train and test inpainters on. Each covers about `share` of a square tile of `side_px`."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

Hole = NDArray[np.bool_]  # (side_px, side_px)

_OVAL_ASPECT = 1.6


def square(rng: np.random.Generator, side_px: int, share: float) -> Hole:
    hole = np.zeros((side_px, side_px), bool)
    size = round(side_px * share**0.5)
    top, left = _centre(rng, side_px, np.array([size, size])) - size // 2
    hole[top : top + size, left : left + size] = True
    return hole


def oval(rng: np.random.Generator, side_px: int, share: float) -> Hole:
    """The shape of most dies, lying along the grain or across it."""
    stretch = _OVAL_ASPECT ** rng.choice([-0.5, 0.5])
    diameter = 2 * side_px * (share / np.pi) ** 0.5  # of a circle of the same area
    size = np.minimum(diameter * np.array([stretch, 1 / stretch]), side_px - 2)
    centre = _centre(rng, side_px, size).tolist()
    radii = (size / 2).astype(int).tolist()
    canvas = np.zeros((side_px, side_px), np.uint8)
    cv2.ellipse(canvas, centre, radii, 0, 0, 360, (1,), cv2.FILLED)
    return canvas > 0


def strokes(rng: np.random.Generator, side_px: int, share: float) -> Hole:
    """The irregular holes of the partial convolution and LBAM papers."""
    canvas = np.zeros((side_px, side_px), np.uint8)
    while cv2.countNonZero(canvas) < share * canvas.size:
        start = rng.uniform(0, side_px, 2)
        corners = rng.integers(2, 5)
        path = start + rng.normal(0, 22, (corners, 2)).cumsum(0)
        width_px = int(rng.integers(6, 22))
        cv2.polylines(canvas, [path.astype(np.int32)], False, (1,), width_px)
    return canvas > 0


def _centre(rng: np.random.Generator, side_px: int, size: NDArray[np.generic]) -> NDArray[np.int64]:
    slack = (side_px - size.astype(float)) / 2
    return np.asarray(side_px / 2 + rng.uniform(-0.6, 0.6, 2) * slack).round().astype(np.int64)


SHAPES: dict[str, Callable[[np.random.Generator, int, float], Hole]] = {
    "square": square,
    "oval": oval,
    "strokes": strokes,
}
