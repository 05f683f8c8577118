"""Where the belt shows inside a sheet's rectangle: holes, open splits, missing wood, and a rough edge."""

from enum import Enum, auto
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import Polygon

from line_service.inspection.backdrop import Backdrop, Mask
from line_service.inspection.shapes import covering, fill, largest, outer_contours

_RIM_MM = 2
_ROUGH_MM = 12  # a long bay in the edge, no deeper than this, is outline and not a defect
_LEAST_MM = 2.5
_LEAST_BARE = 0.3  # of an opening's pixels must be the very colour of the belt
_SPLIT = 4  # times as long as it is wide
_WIDEST_MOUTH_MM = 50  # of a knot hole or a split in the edge; more is missing wood


class Form(Enum):
    """What an opening is, by its shape and its place."""

    HOLE = auto()
    SPLIT = auto()
    MISSING_WOOD = auto()
    ROUGH_EDGE = auto()


class Opening(NamedTuple):
    """A place where the belt shows, in the picture's pixels."""

    shape: Polygon
    form: Form


def find_openings(backdrop: Backdrop, not_wood: Mask, bounds: Polygon, mm_per_px: float) -> list[Opening]:
    """`bounds` is where wood should be."""
    rim_px = max(2, round(_RIM_MM / mm_per_px))
    inside = np.zeros_like(not_wood)
    fill(inside, bounds.buffer(-rim_px - 0.5, join_style="mitre"), np.eye(3), 255)
    openings = []
    for contour in outer_contours(cv2.bitwise_and(not_wood, inside)):
        x, y, width, height = cv2.boundingRect(contour)
        if max(width, height) * mm_per_px < _LEAST_MM:
            continue
        own = cv2.drawContours(np.zeros((height, width), np.uint8), [contour - (x, y)], 0, (1,), -1)
        is_bare = cv2.mean(backdrop.bare_belt[y : y + height, x : x + width], own)[0] / 255 >= _LEAST_BARE
        opening = _classify(contour, bounds, rim_px, mm_per_px)
        if is_bare or opening.form is Form.ROUGH_EDGE:
            openings.append(opening)
    return openings


def _classify(contour: NDArray[np.int32], bounds: Polygon, rim_px: int, mm_per_px: float) -> Opening:
    shape = covering(contour)
    short, long = sorted(side + 1 for side in cv2.minAreaRect(contour)[1])
    form = Form.SPLIT if long >= _SPLIT * short else Form.HOLE
    edge = bounds.exterior
    if edge.distance(shape) > rim_px + 2:
        return Opening(shape, form)

    rim = shapely.points(shapely.get_coordinates(shape.exterior.segmentize(4)))
    depths_px = shapely.distance(edge, rim)
    mouth = rim[depths_px <= rim_px + 2.5]
    # The rim that was left out of the search belongs to the opening too.
    outskirts = bounds.difference(bounds.buffer(-rim_px - 2, join_style="mitre"))
    to_edge = shapely.multipoints(mouth).buffer(rim_px + 3, 2, cap_style="square").intersection(outskirts)
    shape = largest(shape.union(to_edge.buffer(0.45, 1)))
    depth_px = depths_px.max()
    mouth_mm = np.ptp(shapely.get_coordinates(mouth), axis=0).max(initial=0) * mm_per_px if len(mouth) else 0
    if depth_px * mm_per_px < (_ROUGH_MM if long > 2.5 * depth_px else 2 * _RIM_MM):
        return Opening(shape, Form.ROUGH_EDGE)
    takes_a_corner = shapely.dwithin(shape, shapely.points(edge.coords), rim_px).any() and len(edge.coords) == 5
    if takes_a_corner or mouth_mm > _WIDEST_MOUTH_MM:
        return Opening(shape, Form.MISSING_WOOD)
    return Opening(shape, form)
