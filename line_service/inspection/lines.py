"""Finds thin dark lines that are longer than the detector sees at once: closed splits, and breaks across the grain."""

from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import Polygon

from line_service.domain import kinds
from line_service.inspection.calls import Call
from line_service.inspection.overview import MM_PER_PX, Overview
from line_service.inspection.shapes import covering, largest, mapped, outer_contours

_CONFIDENCE = 0.9
_GRAIN_PERCENTILE = 97
_BRIDGED_PX = 11  # a line goes on over a paler stretch this long
_LEAST_THIN = 12  # times as long as it is wide
_ON_LINE_MM = 4
_ON_LINE = 0.6  # of a call lies that near to the line, if it is a piece of it


class _Search(NamedTuple):
    """One way of looking for lines. A line is darker than the wood on both sides of it, by the larger limit."""

    crossing: tuple[int, int]  # the shape of a bar across such a line, and wider than it
    smoothed_px: int  # along the line: pores fade, and a straight line stays
    least_mm: float
    least_darkness: float
    times_grain: float


_STRAIGHT = _Search((1, 5), 9, 200, 0.30, 1.45)
_SLANTED = _Search((1, 5), 1, 200, 0.42, 1.7)
_ACROSS = _Search((7, 1), 1, 90, 0.30, 2.0)


def long_lines(overview: Overview) -> list[Call]:
    along = _lines(overview, _STRAIGHT, _SLANTED)
    across = _lines(overview, _ACROSS)
    # A closed split fades out, so nobody can say where a row of punches should end.
    splits = [Call(kinds.CRACK, _CONFIDENCE, mapped(_slim(*line), overview.to_picture), sure=False) for line in along]
    # Wood splits along its grain. A line across it may as well be a pencil's, or a thread.
    marks = [Call(kinds.UNKNOWN, 1, mapped(covering(contour), overview.to_picture)) for contour, _ in across]
    return splits + marks


def with_lines(calls: list[Call], lines: list[Call], mm_per_px: float) -> list[Call]:
    """Each line becomes one defect, with whatever was called along it."""
    for line in lines:
        if line.kind == kinds.UNKNOWN and _is_called(line, calls, mm_per_px):
            continue  # a spike knot lies across the grain too
        near = line.shape.buffer(_ON_LINE_MM / mm_per_px, 2)
        on_it = [near.intersection(call.shape).area > _ON_LINE * call.shape.area for call in calls]
        pieces = [call for call, is_piece in zip(calls, on_it, strict=True) if is_piece]
        shape = line.shape
        for piece in pieces:
            shape = largest(shape.union(piece.shape))
        opening = max(filter(None, (piece.opening for piece in pieces)), key=lambda each: each.area, default=None)
        joined = Call(kinds.CRACK, line.confidence, shape, opening) if opening else line._replace(shape=shape)
        calls = [joined, *(call for call, is_piece in zip(calls, on_it, strict=True) if not is_piece)]
    return calls


def _is_called(line: Call, calls: list[Call], mm_per_px: float) -> bool:
    knots = (call.shape.buffer(_ON_LINE_MM / mm_per_px, 2) for call in calls if call.kind in kinds.KNOTS)
    return any(knot.intersection(line.shape).area > _ON_LINE * line.shape.area for knot in knots)


def _lines(overview: Overview, *searches: _Search) -> list[tuple[NDArray[np.int32], NDArray[np.uint8]]]:
    """Each line's contour, with the mask of all dark pixels. The searches are for lines of one direction and length."""
    dark = reduce(cv2.bitwise_or, (_dark_pixels(overview, search) for search in searches))
    least_mm = searches[0].least_mm
    joined = cv2.dilate(dark, np.ones((3, 3), np.uint8))  # a wandering line steps sideways
    lines = []
    for contour in outer_contours(joined):
        length_px = np.hypot(*cv2.boundingRect(contour)[2:])
        if length_px * MM_PER_PX >= least_mm and length_px**2 > _LEAST_THIN * cv2.contourArea(contour):
            lines.append((contour, dark))
    return lines


def _dark_pixels(overview: Overview, search: _Search) -> NDArray[np.uint8]:
    lengthwise = np.equal(search.crossing, 1)
    grey = cv2.blur(overview.grey, np.where(lengthwise, search.smoothed_px, 1)[::-1].tolist())
    sides = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, np.ones(search.crossing, np.uint8))
    darkness = cv2.bitwise_and(cv2.divide(cv2.subtract(sides, grey), sides, scale=255), overview.wood)
    grain = _percentile(darkness, overview.wood, _GRAIN_PERCENTILE)
    dark = cv2.compare(darkness, max(255 * search.least_darkness, search.times_grain * grain), cv2.CMP_GT)
    return cv2.morphologyEx(dark, cv2.MORPH_CLOSE, np.ones(np.where(lengthwise, _BRIDGED_PX, 1), np.uint8))


def _slim(contour: NDArray[np.int32], dark: NDArray[np.uint8]) -> Polygon:
    """A line along the grain at its own width, which the contour overstates."""
    x, y, width, height = cv2.boundingRect(contour)
    inside = cv2.drawContours(np.zeros((height, width), np.uint8), [contour - (x, y)], 0, (1,), cv2.FILLED)
    own = (dark[y : y + height, x : x + width] > 0) & (inside > 0)
    counts = own.sum(1)
    rows = np.flatnonzero(counts)
    middles = (own @ np.arange(width))[rows] / counts[rows]
    spine = shapely.linestrings(x + middles, y + rows).simplify(0.7)
    return Polygon(spine.buffer(max(np.mean(counts[rows]) - 0.5, 0.8) / 2, 2).exterior)


def _percentile(levels: NDArray[np.uint8], mask: NDArray[np.uint8], percent: float) -> int:
    counts = cv2.calcHist([levels[::3]], [0], mask[::3], [256], [0, 256]).cumsum()
    return int(np.searchsorted(counts, counts[-1] * percent / 100))
