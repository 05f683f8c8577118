"""Finds the sheet in a picture: its true outline, its frame of reference, and whatever else lies on the belt."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import Polygon

from line_service.domain.codes import Reason
from line_service.domain.errors import NotInspectedError
from line_service.inspection.backdrop import Backdrop, Mask, find_backdrop, no_belt
from line_service.inspection.openings import Form, Opening, find_openings
from line_service.inspection.rectangle import Rectangle, fit_rectangle
from line_service.inspection.shapes import covering, largest
from models.detection.region import Box, frame_of

_LEAST_SIDE_PX = 16
_LEAST_SHEET = 0.01  # of the picture
_DUST_PX = 5
_LEAST_PIECE_MM2 = 1500  # anything smaller is a chip
_WIDEST_SPLIT_MM = 25  # pieces this close are outlined as one sheet
_MOST_PIECES = 8
_MOST_OPENINGS_IN_A_GUESS = 12


@dataclass(frozen=True)
class Sheet:
    """All in the picture's pixels."""

    backdrop: Backdrop
    not_wood: Mask
    rectangle: Rectangle
    outline: Polygon  # less its missing wood and rough edges, but with its holes and splits
    box: Box
    whole: bool  # it does not run off the picture
    openings: list[Opening]
    pieces: list[Polygon]  # of wood, or of anything else that is not belt: the largest first


def find_sheet(picture: NDArray[np.uint8], mm_per_px: float, belt: NDArray[np.uint8] | None = None) -> Sheet:
    """`belt` is the taught one, in cells that span the picture."""
    if min(picture.shape[:2]) < _LEAST_SIDE_PX:
        raise NotInspectedError(Reason.NO_SHEET)
    sheet = _outlined(find_backdrop(picture, belt), mm_per_px)
    if not sheet.backdrop.exact and len(sheet.openings) > _MOST_OPENINGS_IN_A_GUESS:
        return _outlined(no_belt(picture), mm_per_px)  # what was taken for the belt is this wood's darkest grain
    return sheet


def _outlined(backdrop: Backdrop, mm_per_px: float) -> Sheet:
    not_wood = backdrop.not_wood()
    contours = _pieces(not_wood, mm_per_px)
    pieces = [covering(cv2.approxPolyDP(contour, 1, True)) for contour in contours]
    parted_by_a_split = [piece.distance(pieces[0]) * mm_per_px < _WIDEST_SPLIT_MM for piece in pieces]
    rim = np.concatenate([contour for contour, near in zip(contours, parted_by_a_split, strict=True) if near])
    x, y, width, height = cv2.boundingRect(rim)
    box = Box(x, y, x + width, y + height)
    whole = box.grown(1).meet(frame_of(not_wood)) == box.grown(1)
    rectangle = fit_rectangle(rim[:, 0].astype(float), mm_per_px)
    bounds = rectangle.polygon()
    if not whole:  # its corners may lie out of view, so all that can be said is that it should be convex
        bounds = largest(covering(cv2.convexHull(rim), 0.5).intersection(rectangle.polygon(grown_px=1)))
    if min(rectangle.size_px) < _LEAST_SIDE_PX / 2 or bounds.is_empty:
        raise NotInspectedError(Reason.NO_SHEET)

    openings = find_openings(backdrop, not_wood, bounds, mm_per_px)
    bays = [each.shape.buffer(0.5, 1) for each in openings if each.form in (Form.ROUGH_EDGE, Form.MISSING_WOOD)]
    outline = largest(bounds.difference(shapely.union_all(bays))).simplify(0.5) if bays else bounds.simplify(0.5)
    if outline.is_empty:
        raise NotInspectedError(Reason.NO_SHEET)
    defects = [each for each in openings if each.form is not Form.ROUGH_EDGE]
    return Sheet(backdrop, not_wood, rectangle, outline, box, whole, defects, pieces)


def _pieces(not_wood: Mask, mm_per_px: float) -> list[NDArray[np.int32]]:
    """The outermost pixels of each, the largest first."""
    wood = cv2.morphologyEx(~not_wood, cv2.MORPH_OPEN, np.ones((_DUST_PX, _DUST_PX), np.uint8))
    contours, _ = cv2.findContours(wood, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    main, *others = sorted(contours, key=cv2.contourArea, reverse=True)[:_MOST_PIECES] or [None]
    if main is None or cv2.contourArea(main) < max(_LEAST_SHEET * wood.size, _LEAST_SIDE_PX**2):
        raise NotInspectedError(Reason.NO_SHEET)
    least_px = min(_LEAST_PIECE_MM2 / mm_per_px**2, 0.005 * cv2.contourArea(main))
    return [main, *(contour for contour in others if cv2.contourArea(contour) > least_px)]
