"""Is it one sheet, and do we know its frame? Finds what says otherwise."""

from typing import NamedTuple

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import Polygon

from line_service.domain.codes import Reason
from line_service.inspection.outline import Sheet
from line_service.inspection.shapes import fill, mapped

_LEAST_PIECE_MM2 = 1500
_OVERHANG_MM = 6  # beyond the rectangle: less is a rough edge
_LEAST_OVERHANG_MM2 = 600
_NEXT_SHEET_GAP_MM = 20
_NEXT_SHEET_SHARE = 0.15  # of this one's length, at most, is in view
_LEAST_NOTCH_MM = 7
_LEAST_STRAIGHT = 0.8  # of a datum edge
_BESIDE_EDGE_MM = 4, 16
_LEAST_BARE_BESIDE = 0.6
_FINEST_ZOOM = 0.25  # the picture's mm/px over the detector's
_COARSEST_ZOOM = 2.5  # the smallest defects are then less than two pixels
_SHORTEST_SHEET_MM = 250
_WIDEST_SHEET_MM = 3300


class Place(NamedTuple):
    """A cause for doubt, and where it lies in the picture's pixels."""

    reason: Reason
    shape: Polygon


def frame_doubts(sheet: Sheet, datum: str, mm_per_px: float) -> list[Place]:
    """A sheet that runs off the picture is judged only by what else lies in view."""
    doubts = _other_pieces(sheet, mm_per_px)
    if sheet.whole:
        doubts += _overhangs(sheet, mm_per_px) + _offset_corners(sheet, mm_per_px) + _datum(sheet, datum, mm_per_px)
    return doubts


def scale_doubts(sheet: Sheet, mm_per_px: float, detector_mm_per_px: float) -> list[Place]:
    """A misplaced decimal point makes a sheet the size of a hand, or of a room."""
    zoom = mm_per_px / detector_mm_per_px
    shorter_mm, longer_mm = sorted(side * mm_per_px for side in sheet.rectangle.size_px)
    too_small = zoom < _FINEST_ZOOM and longer_mm < _SHORTEST_SHEET_MM
    too_large = zoom > _COARSEST_ZOOM or shorter_mm > _WIDEST_SHEET_MM
    return [Place(Reason.WRONG_SCALE, sheet.outline)] if too_small or too_large else []


def _other_pieces(sheet: Sheet, mm_per_px: float) -> list[Place]:
    others = [piece for piece in sheet.pieces[1:] if piece.area * mm_per_px**2 >= _LEAST_PIECE_MM2]
    return [Place(Reason.SECOND_PIECE, piece) for piece in others if not _is_next_sheet(piece, sheet, mm_per_px)]


def _is_next_sheet(piece: Polygon, sheet: Sheet, mm_per_px: float) -> bool:
    """The end of the sheet before or after this one, which gets a picture of its own."""
    _, top, _, bottom = piece.bounds
    runs_off = top < 1 or bottom > len(sheet.not_wood) - 2
    apart = piece.distance(sheet.outline) * mm_per_px >= _NEXT_SHEET_GAP_MM
    return runs_off and apart and bottom - top <= _NEXT_SHEET_SHARE * sheet.rectangle.size_px[1]


def _overhangs(sheet: Sheet, mm_per_px: float) -> list[Place]:
    beyond = sheet.pieces[0].difference(sheet.rectangle.polygon(grown_px=_OVERHANG_MM / mm_per_px))
    parts = shapely.get_parts(beyond)
    return [Place(Reason.SECOND_PIECE, part) for part in parts if part.area * mm_per_px**2 >= _LEAST_OVERHANG_MM2]


def _offset_corners(sheet: Sheet, mm_per_px: float) -> list[Place]:
    """Two sheets fed together leave a square notch at each of two opposite corners."""
    corners = shapely.points(sheet.rectangle.polygon().exterior.coords[:4])
    wood = sheet.pieces[0]
    gaps_px = shapely.distance(wood, corners)
    notched = gaps_px * mm_per_px >= _LEAST_NOTCH_MM
    for first, second in (0, 2), (1, 3):
        if notched[first] and notched[second] and not notched.all():  # all four are rounded corners
            return [Place(Reason.OVERLAP, corners[at].buffer(2 * gaps_px[at], 4)) for at in (first, second)]
    return []


def _datum(sheet: Sheet, datum: str, mm_per_px: float) -> list[Place]:
    """The cutter measures from these two edges, so each must be straight, with bare belt beside it."""
    width, height = sheet.rectangle.size_px
    near, far = (distance_mm / mm_per_px for distance_mm in _BESIDE_EDGE_MM)
    left, top, right, _ = sheet.rectangle.sides
    beside = (
        shapely.box(-far, 0, -near, height) if datum == "left" else shapely.box(width + near, 0, width + far, height)
    )
    doubts = []
    for side, strip in (left if datum == "left" else right, beside), (top, shapely.box(0, -far, width, -near)):
        shape = mapped(strip, sheet.rectangle.to_picture)
        if side.straight < _LEAST_STRAIGHT or _share_of(sheet.backdrop.bare_belt, shape) < _LEAST_BARE_BESIDE:
            doubts.append(Place(Reason.UNCLEAR_EDGE, shape))
    return doubts


def _share_of(mask: NDArray[np.uint8], shape: Polygon) -> float:
    """Of the shape's part of the picture. 1 if it has none."""
    left, top, right, bottom = np.clip(shape.bounds, 0, None).astype(int)
    part = mask[top : bottom + 1, left : right + 1]
    inside = np.zeros(part.shape, np.uint8)
    if part.size:
        fill(inside, shape, np.array([[1, 0, -left], [0, 1, -top]]), 1)
    return cv2.mean(part, inside)[0] / 255 if inside.any() else 1
