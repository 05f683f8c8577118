"""Refuses a picture in which a defect could hide."""

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from camera.quality import Quality, measure
from line_service.domain.base import Grain
from line_service.domain.codes import Reason
from line_service.domain.errors import NotInspectedError
from line_service.inspection.outline import Sheet
from models.detection.direction import runs_across

_LEAST_BRIGHTNESS, _MOST_CLIPPED, _LEAST_FOCUS = 22, 0.7, 0.06
_WIDEST_EDGE_MM = 4


def interior(picture: NDArray[np.uint8], sheet: Sheet) -> NDArray[np.uint8]:
    """A part of the picture that is nearly all wood."""
    inset = round(abs(np.sin(sheet.skew_rad)) * max(sheet.size_px) + 0.06 * min(sheet.size_px))
    return picture[sheet.box.grown(-min(inset, min(sheet.box.width, sheet.box.height) // 3)).slices]


def check_picture(picture: NDArray[np.uint8], sheet: Sheet, mm_per_px: float) -> Quality:
    quality = measure(interior(picture, sheet))
    if quality.brightness < _LEAST_BRIGHTNESS:
        raise NotInspectedError(Reason.BLACK_FRAME)
    if quality.clipped > _MOST_CLIPPED:
        raise NotInspectedError(Reason.BLOWN_OUT)
    # A camera's noise can pass for fine grain, but not for a sharp edge.
    edge_px = _edge_width_px(picture, sheet)
    if edge_px * mm_per_px > _WIDEST_EDGE_MM or (
        quality.focus < _LEAST_FOCUS and not 0 < edge_px * mm_per_px < _WIDEST_EDGE_MM / 2
    ):
        raise NotInspectedError(Reason.BLURRED)
    return quality


def _edge_width_px(picture: NDArray[np.uint8], sheet: Sheet) -> float:
    """The step from belt to wood over its steepest slope, in the worse direction. 0 if no edge is in view."""
    if sheet.backdrop.belt is None:
        return 0
    ring = shapely.get_coordinates(
        shapely.line_interpolate_point(sheet.outline.exterior, np.linspace(0, 1, 64), normalized=True)
    )
    steps, widths = np.arange(-8, 9), [0.0]
    contrast = sheet.backdrop.wood - sheet.backdrop.belt
    for axis in 0, 1:
        tangent = np.abs(np.roll(ring, 1, 0) - np.roll(ring, -1, 0))
        crossing = (
            (tangent[:, axis] < 0.3 * tangent[:, 1 - axis])
            & (ring[:, axis] > 4)
            & (ring[:, axis] < picture.shape[1 - axis] - 5)
        )
        if crossing.sum() >= 6:
            places = ring[crossing, None].round() + steps[:, None] * np.eye(2)[axis]
            lines = (
                cv2.remap(picture, places.astype(np.float32), None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
                @ contrast
            )
            widths.append(
                float(np.percentile(np.ptp(lines, axis=1) / (np.abs(lines[:, 2:] - lines[:, :-2]).max(1) / 2 + 1), 25))
            )
    return max(widths)


def grain_of(picture: NDArray[np.uint8], sheet: Sheet) -> Grain:
    return "across" if runs_across(interior(picture, sheet)) else "along"
