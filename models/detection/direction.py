"""Which way the grain runs."""

import cv2
import numpy as np
from numpy.typing import NDArray

_SIDE_PX = 768  # of the middle square that is measured
_LINE_PX = 32  # the length over which a line is averaged
_STEP_PX = 3  # between the lines that are compared
_LOUDEST = 10  # grey levels; the end of a board must not outvote its grain


def runs_across(wood: NDArray[np.uint8]) -> bool:
    """A grain line goes on for centimetres. A saw mark or a knot does not, and averages away."""
    if min(wood.shape[:2]) < 1.5 * _LINE_PX:
        return False
    top, left = (max(0, (side - _SIDE_PX) // 2) for side in wood.shape[:2])
    middle = wood[top : top + _SIDE_PX, left : left + _SIDE_PX]
    grey = cv2.blur(cv2.cvtColor(middle, cv2.COLOR_RGB2GRAY), (2, 2))
    return _line_contrast(cv2.transpose(grey)) > _line_contrast(grey)


def _line_contrast(grey: NDArray[np.uint8]) -> float:
    """How strong the lines that run down the picture are."""
    height, width = grey.shape
    lines = cv2.resize(grey, (width, height // _LINE_PX), interpolation=cv2.INTER_AREA)
    steps = cv2.absdiff(lines[:, _STEP_PX:], lines[:, :-_STEP_PX])
    return float(steps.clip(max=_LOUDEST).mean())
