"""From a scan of spare veneer to a strip of stock."""

import cv2
import numpy as np
from numpy.typing import NDArray

from line_service.inspection.calls import detector_calls
from line_service.inspection.explaining import every_defect
from line_service.inspection.outline import find_sheet
from line_service.inspection.overview import Overview
from line_service.inspection.plugs import STRIP_MM_PER_PX
from line_service.inspection.quality import check_picture, grain_of
from line_service.inspection.shapes import fill
from line_service.inspection.visibility import unseen_places
from models.detection.detector import Detector

_CLEARANCE_MM = 4  # from the strip's edges and defects
_SUSPECT = 0.1  # a plug is worth less than a doubt


def make_strip(scan: NDArray[np.uint8], mm_per_px: float, detector: Detector) -> NDArray[np.uint8]:
    """Square to its edges, with the grain running down: the top of the scan, or else its left, is the leading end."""
    sheet = find_sheet(scan, mm_per_px)
    check_picture(scan, sheet, mm_per_px)
    grain = grain_of(scan, sheet)
    zoom = mm_per_px / STRIP_MM_PER_PX
    to_scan = sheet.rectangle.mm_to_px(zoom, "left") @ [[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]]
    size = [max(round(side * zoom), 8) for side in sheet.rectangle.size_px]
    smooth = cv2.GaussianBlur(scan, (0, 0), 0.4 / zoom) if zoom < 0.8 else scan
    wood = cv2.warpAffine(smooth, to_scan[:2], size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)

    overview = Overview.of(scan, sheet, grain, mm_per_px)
    calls = detector_calls(detector, scan, sheet, grain, mm_per_px, _SUSPECT)
    calls = every_defect(calls, scan, sheet, overview, detector, mm_per_px)
    unusable = [call.shape for call in calls] + [place.shape for place in unseen_places(overview)]
    usable = np.zeros(wood.shape[:2], np.uint8)
    to_strip, clearance_px = np.linalg.inv(to_scan), _CLEARANCE_MM / mm_per_px
    fill(usable, sheet.outline.buffer(-clearance_px), to_strip, 255)
    for shape in unusable:
        fill(usable, shape.buffer(clearance_px), to_strip, 0)
    strip = cv2.merge([wood, usable])
    return np.asarray(cv2.rotate(strip, cv2.ROTATE_90_CLOCKWISE) if grain == "across" else strip, np.uint8)


def usable_m2(strip: NDArray[np.uint8]) -> float:
    return np.count_nonzero(strip[..., 3]) * STRIP_MM_PER_PX**2 / 1e6


def decode_strip(png: bytes) -> NDArray[np.uint8]:
    return cv2.cvtColor(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED), cv2.COLOR_BGRA2RGBA)
