"""From calls in pixels to defects in millimetres."""

import cv2
import numpy as np
import shapely
from scipy.spatial.distance import pdist
from shapely import Polygon

from camera.geometry import Affine, Points, apply_affine, pixel_size_mm
from line_service.domain import kinds
from line_service.domain.plan import Defect
from line_service.inspection.calls import Call

_LEAST_MM = 2


def measured(calls: list[Call], mm_to_px: Affine) -> list[tuple[Defect, Call]]:
    """Each defect with its call. Those too small to be anything are left out."""
    px_to_mm, mm_per_px = np.linalg.inv(mm_to_px), pixel_size_mm(mm_to_px)
    found: list[tuple[Defect, Call]] = []
    for call in calls:
        points = outline_mm(call.shape, px_to_mm)
        if len(points) < 3:
            continue
        length_mm = pdist(cv2.convexHull(points.astype(np.float32))[:, 0]).max(initial=0)
        if length_mm < _LEAST_MM:
            continue
        widest_part = call.opening if call.opening and call.kind == kinds.CRACK else call.shape
        radius_px = shapely.maximum_inscribed_circle(widest_part, 0.25).length
        defect = Defect(
            id=len(found) + 1,
            kind=call.kind,
            confidence=round(call.confidence, 4),
            outline_mm=points.round(2).tolist(),
            length_mm=round(length_mm, 1),
            width_mm=round(2 * radius_px * mm_per_px, 1),
            through=call.opening is not None,
        )
        found.append((defect, call))
    return found


def outline_mm(shape: Polygon, px_to_mm: Affine) -> Points:
    return apply_affine(px_to_mm, shapely.get_coordinates(shape.exterior.simplify(0.2))[:-1])
