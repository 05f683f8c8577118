"""The sheet's defects in millimetres: what the detector calls, joined with where the belt shows through."""

from typing import NamedTuple

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial.distance import pdist
from shapely import Polygon

from camera.geometry import Affine, apply_affine
from line_service.domain.base import Grain
from line_service.domain.plan import Defect
from line_service.inspection.detector_input import sheet_input
from line_service.inspection.outline import Sheet, covering, largest
from models.detection.detector import Detector

_LEAST_MM = 2


class Call(NamedTuple):
    kind: str
    confidence: float
    shape: Polygon  # in the picture's pixels
    opening: Polygon | None = None


def find_calls(
    detector: Detector,
    picture: NDArray[np.uint8],
    sheet: Sheet,
    grain: Grain,
    mm_per_px: float,
    least_confidence: float | None,
) -> list[Call]:
    posed = sheet_input(picture, sheet, grain, mm_per_px / detector.settings.mm_per_px)
    calls = []
    for found in detector.detect(posed.picture, posed.colour):
        if found.passes if least_confidence is None else found.confidence >= least_confidence:
            shape = shapely.transform(
                covering(found.region.outline()), lambda points: apply_affine(posed.to_source, points)
            )
            if sheet.outline.intersection(shape).area >= 0.25 * shape.area:  # the rest is dirt on the belt
                calls.append(Call(found.kind, found.confidence, shape))
    for opening in sheet.openings:
        calls = _with_opening(calls, opening.shape, "crack" if opening.is_split else "knot_hole")
    return calls


def _with_opening(calls: list[Call], opening: Polygon, kind: str) -> list[Call]:
    """Light through the sheet outranks the detector's opinion."""
    kept, shape, others = [], opening, [opening]
    for call in calls:
        shared = call.shape.intersection(opening).area if call.shape.intersects(opening) else 0
        if shared < 0.3 * min(call.shape.area, opening.area):
            kept.append(call)
        elif call.opening or shared < 0.4 * call.shape.area or call.shape.length > 1.3 * opening.length:
            shape = largest(shape.union(call.shape))  # only part of this defect is open
            others += [call.opening] if call.opening else []
            kind = (
                call.kind
                if call.kind in ("crack", "knot_hole")
                else "cracked_knot"
                if kind == "crack" and "knot" in call.kind
                else kind
            )
    return [Call(kind, 1, shape, max(others, key=lambda each: each.area)), *kept]


def measured(calls: list[Call], mm_to_px: Affine) -> list[Defect]:
    px_to_mm, defects = np.linalg.inv(mm_to_px), list[Defect]()
    mm_per_px = abs(np.linalg.det(px_to_mm)) ** 0.5
    for call in calls:
        points = apply_affine(px_to_mm, shapely.get_coordinates(call.shape.exterior.simplify(0.2))[:-1])
        length_mm = pdist(cv2.convexHull(points.astype(np.float32))[:, 0]).max(initial=0)
        gap = call.opening if call.opening and call.kind == "crack" else call.shape
        width_mm = 2 * shapely.maximum_inscribed_circle(gap, 0.25).length * mm_per_px
        if length_mm >= _LEAST_MM and len(points) >= 3:
            defects.append(
                Defect(
                    id=len(defects) + 1,
                    kind=call.kind,
                    confidence=round(call.confidence, 4),
                    outline_mm=points.round(2).tolist(),
                    length_mm=round(length_mm, 1),
                    width_mm=round(width_mm, 1),
                    through=call.opening is not None,
                )
            )
    return defects
