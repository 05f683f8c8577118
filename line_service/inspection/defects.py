"""The sheet's defects in millimetres: what the detector calls, joined with where the belt shows through."""

from typing import NamedTuple

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial.distance import pdist
from shapely import Polygon

from line_service.inspection.outline import Matrix, Sheet, covering, largest
from line_service.record import Defect, Grain
from models.detection.detector import Detector
from models.detection.tone import divisible

_DARK = (14, 16, 16)
_MOST_SKEW_DEG, _MOST_SCALE_ERROR = 5, 0.05  # the detector was trained to take these as they come
_LEAST_MM = 2


class Call(NamedTuple):
    kind: str
    confidence: float
    shape: Polygon  # in the picture's pixels
    opening: Polygon | None = None


def moved(matrix: Matrix, points: object) -> NDArray[np.float64]:
    return np.asarray(np.asarray(points) @ matrix[:2, :2].T + matrix[:2, 2])


def upright(picture: NDArray[np.uint8], sheet: Sheet, grain: Grain, zoom: float) -> tuple[NDArray[np.uint8], Matrix]:
    """The sheet as a detector wants it, and the map from that back to the picture."""
    box, skewed = sheet.box.grown(8), abs(np.degrees(sheet.skew_rad)) > _MOST_SKEW_DEG
    left, top = max(box.left, 0), max(box.top, 0)
    if skewed:
        back = sheet.mm_to_px(1, "left") @ [[1, 0, -8], [0, 1, -8], [0, 0, 1]]
        view = cv2.warpAffine(
            picture,
            back[:2],
            [round(side) + 16 for side in sheet.size_px],
            flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP,
        )
    else:
        view, back = picture[top : box.bottom, left : box.right], np.array([[1.0, 0, left], [0, 1, top], [0, 0, 1]])
    if (belt := sheet.backdrop.belt) is not None and belt.max() > 60:
        view = view.copy()
        view[cv2.dilate(sheet.backdrop.like_belt(np.asarray(view, np.uint8), 0.5), np.ones((2, 2), np.uint8)) > 0] = (
            _DARK
        )
    if abs(zoom - 1) > _MOST_SCALE_ERROR:
        view = cv2.resize(view, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
        back = back @ [[1 / zoom, 0, (1 / zoom - 1) / 2], [0, 1 / zoom, (1 / zoom - 1) / 2], [0, 0, 1]]
    if grain == "across":
        view, back = cv2.transpose(view), back[:, [1, 0, 2]]
    return np.asarray(view, np.uint8), back


def find_calls(
    detector: Detector,
    picture: NDArray[np.uint8],
    sheet: Sheet,
    grain: Grain,
    mm_per_px: float,
    least_confidence: float | None,
) -> list[Call]:
    view, back = upright(picture, sheet, grain, mm_per_px / detector.settings.mm_per_px)
    calls = []
    for found in detector.detect(view, divisible(sheet.backdrop.wood)):
        if found.passes if least_confidence is None else found.confidence >= least_confidence:
            shape = shapely.transform(covering(found.region.outline()), lambda points: moved(back, points))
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


def measured(calls: list[Call], mm_to_px: Matrix) -> list[Defect]:
    px_to_mm, defects = np.linalg.inv(mm_to_px), list[Defect]()
    mm_per_px = abs(np.linalg.det(px_to_mm)) ** 0.5
    for call in calls:
        points = moved(px_to_mm, shapely.get_coordinates(call.shape.exterior.simplify(0.2))[:-1])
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
