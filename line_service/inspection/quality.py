"""Refuses a picture in which a defect could hide anywhere."""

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

_LEAST_BRIGHTNESS = 22
_MOST_CLIPPED = 0.7
_LEAST_FOCUS = 0.06
_WIDEST_EDGE_MM = 4
_SAMPLE_PX = 512
_MOST_MOSAIC = 0.03  # of the brightness, between the four pixels of a 2 × 2 square
_LEAST_FIGURE = 1.6  # times what the noise alone would give
_EDGE_PLACES = 64
_EDGE_REACH_PX = 8


def check_picture(picture: NDArray[np.uint8], sheet: Sheet, mm_per_px: float) -> Quality:
    wood = _interior(picture, sheet)
    quality = measure(wood)
    if quality.brightness < _LEAST_BRIGHTNESS:
        raise NotInspectedError(Reason.BLACK_FRAME)
    if quality.clipped > _MOST_CLIPPED:
        raise NotInspectedError(Reason.BLOWN_OUT)
    if sheet.backdrop.belt is None and not _has_figure(_middle(wood)):
        raise NotInspectedError(Reason.NO_SHEET)
    # A camera's noise can pass for fine grain, but not for a sharp edge.
    edge_mm = _edge_width_px(picture, sheet) * mm_per_px
    has_a_sharp_edge = 0 < edge_mm < _WIDEST_EDGE_MM / 2
    if edge_mm > _WIDEST_EDGE_MM or (quality.focus < _LEAST_FOCUS and not has_a_sharp_edge):
        raise NotInspectedError(Reason.BLURRED)
    return quality


def refuse_mosaic(picture: NDArray[np.uint8]) -> None:
    """A colour sensor's raw frame, taken for a grey picture, is a fine chequerboard."""
    middle = _middle(picture)
    if min(middle.shape[:2]) < 16:
        return
    phases = [cv2.mean(middle[row::2, column::2, 1])[0] for row in (0, 1) for column in (0, 1)]
    if np.ptp(phases) > _MOST_MOSAIC * np.mean(phases) + 1:
        raise NotInspectedError(Reason.MOSAIC)


def grain_of(picture: NDArray[np.uint8], sheet: Sheet) -> Grain:
    return "across" if runs_across(_interior(picture, sheet)) else "along"


def _interior(picture: NDArray[np.uint8], sheet: Sheet) -> NDArray[np.uint8]:
    """A part of the picture that is nearly all wood."""
    skew_rad, size_px = sheet.rectangle.skew_rad, sheet.rectangle.size_px
    inset = round(abs(np.sin(skew_rad)) * max(size_px) + 0.06 * min(size_px))
    most = min(sheet.box.width, sheet.box.height) // 3
    return picture[sheet.box.grown(-min(inset, most)).slices]


def _middle(picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
    top, left = (max(0, (side - _SAMPLE_PX) // 2) for side in picture.shape[:2])
    return picture[top : top + _SAMPLE_PX, left : left + _SAMPLE_PX]


def _has_figure(picture: NDArray[np.uint8]) -> bool:
    """Averaging over squares of 4 px divides noise by four, and leaves a grain. Medians take no notice of dust."""
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32)
    if min(grey.shape) < 32:
        return True
    coarse = cv2.resize(grey, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    noise = min(_typical_step(grey, axis) for axis in (0, 1))
    figure = max(_typical_step(coarse[::2, ::2], axis) for axis in (0, 1))
    return figure > max(_LEAST_FIGURE * noise / 4, 0.5)


def _typical_step(grey: NDArray[np.float32], axis: int) -> float:
    steps = np.abs(np.diff(grey, axis=axis)).ravel()[::3]
    return float(steps[steps <= np.percentile(steps, 90)].mean())


def _edge_width_px(picture: NDArray[np.uint8], sheet: Sheet) -> float:
    """The step from belt to wood over its steepest slope, in the worse direction. 0 if no edge is in view."""
    if sheet.backdrop.belt is None:
        return 0
    places = shapely.line_interpolate_point(sheet.outline.exterior, np.linspace(0, 1, _EDGE_PLACES), normalized=True)
    ring = shapely.get_coordinates(places)
    tangents = np.abs(np.roll(ring, 1, 0) - np.roll(ring, -1, 0))
    steps = np.arange(-_EDGE_REACH_PX, _EDGE_REACH_PX + 1)
    contrast = sheet.backdrop.wood - sheet.backdrop.belt
    widths = [0.0]
    for axis in 0, 1:
        faces_this_way = tangents[:, axis] < 0.3 * tangents[:, 1 - axis]
        in_view = (ring[:, axis] > 4) & (ring[:, axis] < picture.shape[1 - axis] - 5)
        crossings = ring[faces_this_way & in_view]
        if len(crossings) >= 6:
            lines = (crossings[:, None].round() + steps[:, None] * np.eye(2)[axis]).astype(np.float32)
            profiles = cv2.remap(picture, lines, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE) @ contrast
            steepest = np.abs(profiles[:, 2:] - profiles[:, :-2]).max(1) / 2
            widths.append(float(np.percentile(np.ptp(profiles, axis=1) / (steepest + 1), 25)))
    return max(widths)
