"""A knot's call takes in the dark wood round it, since a punch that leaves that behind has removed nothing."""

import cv2
import numpy as np
from numpy.typing import NDArray

from line_service.domain import kinds
from line_service.inspection.calls import Call
from line_service.inspection.outline import Sheet
from line_service.inspection.shapes import covering, fill, largest, outer_contours
from models.detection.region import Box, frame_of

_DARK = 0.55  # of the brightness of the wood nearby
_OWN_GRAIN = 0.8  # and of that wood's darkest tenth
_LEAST_WIDTH_MM = 3  # anything thinner is a grain line that runs into the knot
_REACH_MM = 20  # and its own size again
_LEAST_GROWTH = 0.2  # of its area
_LEAST_GROWTH_MM2 = 25


def with_dark_surrounds(calls: list[Call], picture: NDArray[np.uint8], sheet: Sheet, mm_per_px: float) -> list[Call]:
    boxes = np.reshape([call.shape.bounds for call in calls], (-1, 4))
    grown = list(calls)
    for index, call in enumerate(calls):
        if call.kind in kinds.KNOTS:
            window = _window(call, picture, mm_per_px)
            meets = ((boxes[:, :2] < window[2:]) & (boxes[:, 2:] > window[:2])).all(1)
            others = [grown[other] for other in np.flatnonzero(meets) if other != index]
            grown[index] = _grown(call, others, picture, sheet, window, mm_per_px)
    return grown


def _window(call: Call, picture: NDArray[np.uint8], mm_per_px: float) -> Box:
    box = Box(*map(round, call.shape.bounds))
    return box.grown(round(_REACH_MM / mm_per_px) + max(box.width, box.height)).meet(frame_of(picture))


def _grown(
    call: Call, others: list[Call], picture: NDArray[np.uint8], sheet: Sheet, window: Box, mm_per_px: float
) -> Call:
    to_window = np.array([[1, 0, -window.left], [0, 1, -window.top]])
    grey = cv2.cvtColor(picture[window.slices], cv2.COLOR_RGB2GRAY)
    bar = np.ones((max(2, round(_LEAST_WIDTH_MM / mm_per_px)) | 1,) * 2, np.uint8)
    free = cv2.erode(~sheet.not_wood[window.slices], bar)  # wood that no call has
    for each in [call, *others]:
        fill(free, each.shape, to_window, 0)
    counts = cv2.calcHist([grey], [0], free, [256], [0, 256]).cumsum()
    darkest_tenth, usual = np.searchsorted(counts, counts[-1] * np.array([0.1, 0.6]))
    limit = min(_DARK * usual, max(_OWN_GRAIN * darkest_tenth, 0.4 * usual))
    dark = cv2.bitwise_and(cv2.compare(grey, float(limit), cv2.CMP_LT), free)
    least_px = max(_LEAST_GROWTH * call.shape.area, _LEAST_GROWTH_MM2 / mm_per_px**2)
    if cv2.countNonZero(dark) < least_px:
        return call

    fill(dark, call.shape, to_window, 255)
    parts = outer_contours(cv2.morphologyEx(dark, cv2.MORPH_OPEN, bar), window[:2])
    shape = call.shape
    for part in map(covering, parts):
        if part.intersects(call.shape):
            shape = largest(shape.union(part))
    if shape.area - call.shape.area < least_px:
        return call
    reach = Box(*map(round, shape.bounds)).grown(2).meet(frame_of(picture))
    runs_on = reach.meet(window) != reach
    return call._replace(sure=False) if runs_on else call._replace(shape=shape)
