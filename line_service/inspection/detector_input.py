"""Cuts a sheet out of its picture for the detector. Training, evaluation and promotion see pictures the same way."""

import cv2
import numpy as np
from numpy.typing import NDArray

from line_service.domain.base import Grain
from line_service.domain.errors import NotInspectedError
from line_service.inspection.backdrop import DARK_BELT
from line_service.inspection.outline import Sheet, find_sheet
from line_service.inspection.quality import grain_of
from models.detection.preprocessing import DetectorInput

_DARK = (14, 16, 16)  # the belt in the pictures that the detector learnt from
_MARGIN_PX = 8
_MOST_SKEW_DEG = 5  # the detector was trained to take this as it comes


def sheet_input(picture: NDArray[np.uint8], sheet: Sheet, grain: Grain, zoom: float) -> DetectorInput:
    """`zoom` is the picture's mm/px over the detector's."""
    belt = sheet.backdrop.belt
    if belt is not None and belt.max() > DARK_BELT:
        dark = np.empty_like(picture)
        cv2.rectangle(dark, (0, 0), picture.shape[1::-1], _DARK, cv2.FILLED)
        picture = cv2.copyTo(picture, cv2.erode(~sheet.not_wood, np.ones((3, 3), np.uint8)), dark)
    rectangle = sheet.rectangle
    if abs(np.degrees(rectangle.skew_rad)) > _MOST_SKEW_DEG:
        to_picture = rectangle.to_picture @ [[1, 0, -_MARGIN_PX], [0, 1, -_MARGIN_PX], [0, 0, 1]]
        size = [round(side) + 2 * _MARGIN_PX for side in rectangle.size_px]
        wood = cv2.warpAffine(picture, to_picture[:2], size, flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP)
    else:
        box = sheet.box.grown(_MARGIN_PX)
        left, top = max(box.left, 0), max(box.top, 0)
        to_picture = np.array([[1.0, 0, left], [0, 1, top], [0, 0, 1]])
        wood = picture[top : box.bottom, left : box.right]
    return DetectorInput.of(wood, sheet.backdrop.wood, to_picture, zoom, across=grain == "across")


def picture_input(picture: NDArray[np.uint8], mm_per_px: float, detector_mm_per_px: float) -> DetectorInput:
    """For a data set's picture, which is taken whole if no sheet can be found in it."""
    zoom = mm_per_px / detector_mm_per_px
    try:
        sheet = find_sheet(picture, mm_per_px)
    except NotInspectedError:
        return DetectorInput.of_whole(picture, zoom)
    return sheet_input(picture, sheet, grain_of(picture, sheet), zoom)
