"""Which way the grain runs."""

import cv2
import numpy as np
from numpy.typing import NDArray

_SIDE_PX, _LINE_PX = 768, 32
_LOUDEST = 10  # grey levels; the end of a board must not outvote its grain


def runs_across(wood: NDArray[np.uint8]) -> bool:
    """A grain line goes on for centimetres. A saw mark or a knot does not, and averages away."""
    top, left = (max(0, (side - _SIDE_PX) // 2) for side in wood.shape[:2])
    if min(wood.shape[:2]) < 1.5 * _LINE_PX:
        return False
    grey = cv2.blur(cv2.cvtColor(wood[top : top + _SIDE_PX, left : left + _SIDE_PX], cv2.COLOR_RGB2GRAY), (2, 2))
    lines = (
        cv2.resize(part, (part.shape[1], len(part) // _LINE_PX), interpolation=cv2.INTER_AREA)
        for part in (grey, cv2.transpose(grey))
    )
    down, across = (cv2.absdiff(part[:, 3:], part[:, :-3]).clip(max=_LOUDEST).mean() for part in lines)
    return bool(across > down)
