"""Holds a sheet's anomalies against its calls. What no call explains is named on a shrunken copy, or is `unknown`."""

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import Polygon

from line_service.domain import kinds
from line_service.inspection.anomalies import Anomalies, find_anomalies
from line_service.inspection.calls import Call, with_openings
from line_service.inspection.extent import with_dark_surrounds
from line_service.inspection.lines import long_lines, with_lines
from line_service.inspection.outline import Sheet
from line_service.inspection.overview import CELL_MM, CELL_PX, Flags, Overview
from line_service.inspection.shapes import covering, fill, largest, mapped, outer_contours
from models.detection.detector import Detector
from models.detection.region import Box, frame_of
from models.detection.tone import reference_colour

_LEAST_UNEXPLAINED_MM2 = 450
_LEAST_FOREIGN_MM2 = 300
_HALO_MM = 5  # a call explains the wood this far round it,
_HALO_SHARE = 0.35  # and this share of a knot's width further
_WIDEST_STREAK_MM = 25  # a wider call that is not a knot is nothing that the detector was taught
_LARGEST_KNOT_CELLS = 9  # the side of a square that fits in no knot that the detector sees whole
_JOINED_CELLS = 3
_PART_OF_IT = 0.3  # of a call lies in an unexplained area
_SHRUNKEN_PX = 40  # the size at which the detector knows a knot best
_SAME_PLACE = 0.5  # intersection over union
_MOST_NAMED = 4


def every_defect(
    calls: list[Call],
    picture: NDArray[np.uint8],
    sheet: Sheet,
    overview: Overview,
    detector: Detector,
    mm_per_px: float,
) -> list[Call]:
    """From the detector's calls to one call for each thing on the sheet, at its whole size."""
    calls = with_openings(calls, sheet.openings)
    calls = with_dark_surrounds(calls, picture, sheet, mm_per_px)
    calls = with_lines(calls, long_lines(overview), mm_per_px)
    for number, (contour, foreign) in enumerate(_unexplained(calls, find_anomalies(overview), overview, mm_per_px)):
        area = overview.shape_of_cells(contour)
        named = None if foreign or number >= _MOST_NAMED else _named(contour, area, overview, detector)
        call = named or Call(kinds.UNKNOWN, 1, area)
        calls = _absorbing(call, calls)
    return calls


def _unexplained(
    calls: list[Call], anomalies: Anomalies, overview: Overview, mm_per_px: float
) -> list[tuple[NDArray[np.int32], bool]]:
    """The contour of each, in cells and the largest first, and whether it is of a colour that no knot has."""
    if not anomalies.core.any():
        return []
    called = _called_cells(calls, overview, mm_per_px)
    left = anomalies.core & ~called
    foreign = anomalies.foreign & ~_called_cells([call for call in calls if _may_be_foreign(call)], overview, mm_per_px)
    joined = cv2.morphologyEx(anomalies.extent.view(np.uint8), cv2.MORPH_CLOSE, np.ones((_JOINED_CELLS,) * 2, np.uint8))
    count, labels = cv2.connectedComponents(joined)
    left_mm2, foreign_mm2, core_mm2 = (
        np.bincount(labels[cells], minlength=count) * CELL_MM**2 for cells in (left, foreign, anomalies.core)
    )
    is_foreign = (foreign_mm2 >= _LEAST_FOREIGN_MM2) & (foreign_mm2 > 0.4 * core_mm2)
    solid = cv2.erode(anomalies.core.view(np.uint8), np.ones((_LARGEST_KNOT_CELLS,) * 2, np.uint8), borderValue=0)
    too_large = np.bincount(labels[solid > 0], minlength=count) > 0  # whatever was called there was only a part of it
    wanted = np.flatnonzero((left_mm2 >= _LEAST_UNEXPLAINED_MM2) | is_foreign | too_large)
    by_size = sorted(wanted[wanted > 0], key=lambda label: -core_mm2[label])
    return [(outer_contours(labels == label)[0], bool(is_foreign[label])) for label in by_size]


def _may_be_foreign(call: Call) -> bool:
    """Knots and splits are the wood's own colour, only darker. Other kinds, such as a stain, need not be."""
    return call.kind not in kinds.KNOTS and call.kind != kinds.CRACK


def _called_cells(calls: list[Call], overview: Overview, mm_per_px: float) -> Flags:
    canvas = np.zeros(overview.wood_cells.shape, np.uint8)
    to_cells = np.linalg.inv(overview.cells_to_picture)
    for call in calls:
        width_mm = 4 * call.shape.area / call.shape.length * mm_per_px  # true of a disc, and twice a streak's
        is_knot = call.kind in kinds.KNOTS
        if is_knot or call.opening or call.kind == kinds.UNKNOWN or width_mm < 2 * _WIDEST_STREAK_MM:
            halo_mm = _HALO_MM + (_HALO_SHARE * width_mm if is_knot else 0)
            fill(canvas, call.shape.simplify(2).buffer(halo_mm / mm_per_px, 2), to_cells, 1)
    return canvas.view(bool)


def _named(contour: NDArray[np.int32], area: Polygon, overview: Overview, detector: Detector) -> Call | None:
    """A knot, if the detector sees one there when the area is shrunk to a usual knot's size."""
    x, y, width, height = (CELL_PX * side for side in cv2.boundingRect(contour))
    window = Box(x, y, x + width, y + height).grown(max(width, height)).meet(frame_of(overview.rgb))
    zoom = min(_SHRUNKEN_PX / max(width, height), 1)
    if min(window.width, window.height) * zoom < 8:
        return None
    shrunken = cv2.resize(overview.rgb[window.slices], None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    shift = (1 / zoom - 1) / 2
    to_picture = overview.to_picture @ [
        [1 / zoom, 0, window.left + shift],
        [0, 1 / zoom, window.top + shift],
        [0, 0, 1],
    ]
    for found in detector.detect(shrunken, reference_colour(overview.cells)):
        shape = mapped(covering(found.region.outline()), to_picture)
        overlap = shape.intersection(area).area / shape.union(area).area
        if found.passes and found.kind in kinds.KNOTS and overlap > _SAME_PLACE:
            return Call(found.kind, found.confidence, area, sure=False)
    return None


def _absorbing(whole: Call, calls: list[Call]) -> list[Call]:
    """A defect is one thing, and not also the pieces that were called on its rim. Missing wood stays itself."""
    parts, others = [whole.shape], []
    for call in calls:
        inside = whole.shape.intersection(call.shape).area > _PART_OF_IT * call.shape.area
        if inside and call.kind != kinds.MISSING_WOOD and not call.opening:
            parts.append(call.shape)
        else:
            others.append(call)
    return [whole._replace(shape=largest(shapely.union_all(parts))), *others]
