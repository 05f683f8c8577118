"""Finds the end of one sheet lying on another: a straight shadow across the grain, from side to side."""

import cv2
import numpy as np
import shapely

from line_service.domain.codes import Reason
from line_service.inspection.framing import Place
from line_service.inspection.overview import MM_PER_PX, Overview
from line_service.inspection.shapes import mapped

_STRIPS = 16  # side by side, along the grain
_LEAST_WIDTH_MM = 300
_MOST_TURN_DEG = 4  # of one sheet on the other
_LEAST_STEP = 0.025  # of the brightness
_TIMES_USUAL = 4.6
_LEAST_SHARE = 0.75  # of the strips show it


def overlap_places(overview: Overview) -> list[Place]:
    rows, columns = overview.grey.shape
    if columns * MM_PER_PX < _LEAST_WIDTH_MM or rows < 16:
        return []
    strips = cv2.resize(overview.grey.astype(np.float32), (_STRIPS, rows), interpolation=cv2.INTER_AREA)
    all_wood = (
        cv2.erode(cv2.resize(overview.wood, (_STRIPS, rows), interpolation=cv2.INTER_AREA), np.ones((7, 1))) > 240
    )
    sides = cv2.morphologyEx(strips, cv2.MORPH_CLOSE, np.ones((7, 1), np.uint8))
    shadow = (sides - strips) / (sides + 10) * all_wood
    limit = max(_LEAST_STEP, _TIMES_USUAL * float(shadow[all_wood].mean()) if all_wood.any() else 1)
    marked = cv2.dilate((shadow > limit).view(np.uint8), np.ones((3, 1), np.uint8))

    most_px = int(np.tan(np.radians(_MOST_TURN_DEG)) * columns / 2)
    rises = np.arange(-most_px, most_px + 1)  # from the middle to one side
    offsets = np.outer(rises, np.linspace(-1, 1, _STRIPS) * (1 - 1 / _STRIPS)).round().astype(int)
    shifted = np.lib.stride_tricks.sliding_window_view(np.pad(marked.T, ((0, 0), (most_px, most_px))), rows, axis=1)
    votes = shifted[np.arange(_STRIPS), offsets + most_px].sum(1, dtype=np.uint8)  # (rises, rows)
    turn, row = np.unravel_index(votes.argmax(), votes.shape)
    if votes[turn, row] < _LEAST_SHARE * _STRIPS:
        return []
    line = shapely.LineString([(0, row - rises[turn]), (columns, row + rises[turn])])
    return [Place(Reason.OVERLAP, mapped(line.buffer(4, cap_style="flat"), overview.to_picture))]
