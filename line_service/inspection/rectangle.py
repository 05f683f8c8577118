"""The rectangle that a sheet should be, from the sheet's rim."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely
from shapely import Polygon

from camera.geometry import Affine, Points
from line_service.domain.base import Point
from line_service.inspection.shapes import mapped

_CHORD_MM = 30  # over which the rim's direction is taken
_STRAIGHT_MM = 3  # a rim this near to its side's line is on it
_LEAST_SUPPORT = 0.2  # of a side's length; anything shorter that reaches further out is not the side
_MOST_SLOPE = 0.02  # of a side, against the rectangle


class Side(NamedTuple):
    """How the rim follows one side."""

    straight: float  # the share of its length that lies on a line
    slope: float  # of that line against the rectangle, turning from x towards y


@dataclass(frozen=True)
class Rectangle:
    """In the picture's pixels. Its own frame has its origin at its top left corner."""

    corner_px: Point
    skew_rad: float
    size_px: Point
    sides: tuple[Side, ...]  # left, top, right and bottom

    @property
    def to_picture(self) -> Affine:
        cos, sin = np.cos(self.skew_rad), np.sin(self.skew_rad)
        return np.array([[cos, -sin, self.corner_px[0]], [sin, cos, self.corner_px[1]], [0, 0, 1]])

    def mm_to_px(self, mm_per_px: float, datum: str) -> Affine:
        """From the sheet's frame, whose origin is the leading corner on the datum side."""
        across = [1 / mm_per_px, 0, 0] if datum == "left" else [-1 / mm_per_px, 0, self.size_px[0]]
        return np.asarray(self.to_picture @ [across, [0, 1 / mm_per_px, 0], [0, 0, 1]])

    def polygon(self, grown_px: float = 0) -> Polygon:
        """Its corners run top right, bottom right, bottom left, top left."""
        width, height = self.size_px
        return mapped(shapely.box(-grown_px, -grown_px, width + grown_px, height + grown_px), self.to_picture)

    @property
    def out_of_square_px(self) -> float:
        """The difference between the diagonals of the four sides' lines."""
        left, top, right, bottom = (side.slope for side in self.sides)
        width, height = self.size_px
        shear = (left + right - top - bottom) / 2
        return float(abs(2 * width * height * shear) / np.hypot(width, height))


def fit_rectangle(rim: Points, mm_per_px: float) -> Rectangle:
    """`rim` holds each outermost pixel, in order. Most of each side decides, so a splinter or a gap moves nothing."""
    straight_px = max(_STRAIGHT_MM / mm_per_px, 2)
    skew = _usual_direction(rim, round(min(_CHORD_MM / mm_per_px, len(rim) / 16)) + 1)
    for _ in range(2):
        sides = _on_each_side(rim, skew, straight_px)
        skew += float(np.average(_slopes(sides), weights=[len(points) ** 2 for points in sides]))
    sides = _on_each_side(rim, skew, straight_px)
    reach = np.array([np.median(points[:, 1]) + 0.5 for points in sides])
    width, height = (reach[:2] + reach[2:]).tolist()
    left, top = (-reach[:2] @ _axes(skew)).tolist()
    shares = [_length_covered(points) / length for points, length in zip(sides, (height, width) * 2, strict=True)]
    return Rectangle((left, top), skew, (width, height), tuple(map(Side, shares, _slopes(sides))))


def _axes(skew_rad: float) -> Affine:
    return np.array([[np.cos(skew_rad), np.sin(skew_rad)], [-np.sin(skew_rad), np.cos(skew_rad)]])


def _usual_direction(rim: Points, chord_px: int) -> float:
    """From -45° to 45°. Times four, the directions of all four sides are one."""
    chords = (np.roll(rim, -chord_px, 0) - rim)[:: len(rim) // 400 + 1]
    directions = np.exp(4j * np.arctan2(chords[:, 1], chords[:, 0]))
    agree = np.abs(directions[:, None] - directions) < 4 * np.radians(2)
    return float(np.angle(directions[agree[agree.sum(1).argmax()]].sum()) / 4)


def _on_each_side(rim: Points, skew_rad: float, straight_px: float) -> list[Points]:
    """The points on the left, top, right and bottom side: how far along each lies, and how far out."""
    points = rim @ _axes(skew_rad).T
    sides = []
    for sign, axis in (-1, 0), (-1, 1), (1, 0), (1, 1):
        along, out = points[:, 1 - axis], sign * points[:, axis]
        ordered = np.sort(out[out >= (out.min() + out.max()) / 2])
        support = np.arange(len(ordered)) - np.searchsorted(ordered, ordered - 2 * straight_px)
        supported = ordered[support >= _LEAST_SUPPORT * np.ptp(along)]
        outermost = supported[-1] if len(supported) else ordered[-1]
        line = np.median(ordered[(ordered <= outermost) & (ordered >= outermost - 2 * straight_px)])
        on_line = np.abs(out - line) <= 1.5 * straight_px
        sides.append(np.column_stack([along[on_line], out[on_line]]))
    return sides


def _slopes(sides: list[Points]) -> list[float]:
    slopes = []
    for points, turn in zip(sides, (1, -1, -1, 1), strict=True):
        slopes.append(turn * float(np.clip(_slope(points), -_MOST_SLOPE, _MOST_SLOPE)))
    return slopes


def _slope(points: Points) -> float:
    """The median over pairs of points that lie half the side apart, which no splinter moves."""
    ordered = points[points[:, 0].argsort()]
    half = len(ordered) // 2
    runs, rises = (ordered[len(ordered) - half :] - ordered[:half]).T
    apart = runs > 1
    return float(np.median(rises[apart] / runs[apart])) if apart.any() else 0


def _length_covered(points: Points) -> float:
    return 2 * len(np.unique(points[:, 0] // 2))
