"""What the detector calls on a sheet, joined with where the belt shows through it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from shapely import Polygon

from line_service.domain import kinds
from line_service.domain.base import Grain
from line_service.inspection.detector_input import sheet_input
from line_service.inspection.openings import Form, Opening
from line_service.inspection.outline import Sheet
from line_service.inspection.shapes import covering, largest, mapped
from models.detection.detector import Detector

_LEAST_ON_SHEET = 0.25  # of a call; the rest are dirt on the belt
_SAME_THING = 0.3  # of the smaller of a call and an opening lies in the other


class Call(NamedTuple):
    """One defect as it was found, in the picture's pixels."""

    kind: str
    confidence: float
    shape: Polygon
    opening: Polygon | None = None  # the part of it that the belt shows through
    sure: bool = True  # of what it is and where it ends, so that it may be punched


def detector_calls(
    detector: Detector,
    picture: NDArray[np.uint8],
    sheet: Sheet,
    grain: Grain,
    mm_per_px: float,
    least_confidence: float | None,
) -> list[Call]:
    posed = sheet_input(picture, sheet, grain, mm_per_px / detector.settings.mm_per_px)
    wood = sheet.outline.convex_hull  # a hole at the edge is a bite out of the outline
    calls = []
    for found in detector.detect(posed.picture, posed.colour):
        if found.passes if least_confidence is None else found.confidence >= least_confidence:
            shape = mapped(covering(found.region.outline()), posed.to_source)
            if wood.intersection(shape).area >= _LEAST_ON_SHEET * shape.area:
                calls.append(Call(found.kind, found.confidence, shape))
    return calls


def with_openings(calls: list[Call], openings: list[Opening]) -> list[Call]:
    """Light through the sheet outranks the detector's opinion."""
    for opening in openings:
        if opening.form is not Form.MISSING_WOOD:
            calls = _with_opening(calls, opening)
    missing = [each.shape for each in openings if each.form is Form.MISSING_WOOD]
    return [*(Call(kinds.MISSING_WOOD, 1, shape, shape) for shape in missing), *calls]


def _with_opening(calls: list[Call], opening: Opening) -> list[Call]:
    kind = kinds.CRACK if opening.form is Form.SPLIT else kinds.KNOT_HOLE
    gap = shape = opening.shape
    gaps, others = [gap], []
    sure = True
    for call in calls:
        shared = call.shape.intersection(gap).area if call.shape.intersects(gap) else 0
        if shared < _SAME_THING * min(call.shape.area, gap.area):
            others.append(call)
            continue
        only_partly_open = shared < 0.4 * call.shape.area or call.shape.length > 1.3 * gap.length
        if call.opening or only_partly_open:
            shape = largest(shape.union(call.shape))
            kind = _joint_kind(kind, call.kind)
            sure = sure and call.sure
        if call.opening:
            gaps.append(call.opening)
    return [Call(kind, 1, shape, max(gaps, key=lambda each: each.area), sure), *others]


def _joint_kind(of_opening: str, of_call: str) -> str:
    if of_call in (kinds.CRACK, kinds.KNOT_HOLE):
        return of_call
    return kinds.CRACKED_KNOT if of_opening == kinds.CRACK and of_call in kinds.KNOTS else of_opening
