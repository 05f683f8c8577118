"""Is a picture fit to be inspected?"""

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

_LINES = 48
_NEAR_PX, _FAR_PX = 1, 6


class Quality(BaseModel):
    model_config = ConfigDict(frozen=True)

    brightness: float  # the median of the brightest colour, 0 to 255
    clipped: float  # the share of pixels that are white in every colour
    focus: float  # fine contrast over coarse contrast, in the worse direction: near 0 when blurred


def measure(picture: NDArray[np.uint8]) -> Quality:
    """From a few rows and columns of an RGB picture."""
    rows, columns = (
        np.ascontiguousarray(part[:: max(1, len(part) // _LINES)]) for part in (picture, picture.transpose(1, 0, 2))
    )
    red, green, blue = cv2.split(rows)
    return Quality(
        brightness=float(np.median(np.maximum(np.maximum(red, green), blue)[:, ::4])),
        clipped=round(float((np.minimum(np.minimum(red, green), blue) >= 252).mean()), 4),
        focus=round(min(_focus(rows), _focus(columns)), 3),
    )


def _focus(lines: NDArray[np.uint8]) -> float:
    grey = cv2.cvtColor(lines.astype(np.float32), cv2.COLOR_RGB2GRAY)
    if grey.shape[1] <= 2 * _FAR_PX:
        return 0
    near, far = (
        np.square(grey[:, 2 * step :] - 2 * grey[:, step:-step] + grey[:, : -2 * step]).mean()
        for step in (_NEAR_PX, _FAR_PX)
    )
    # Rounding to whole grey levels alone gives a mean square of up to 0.5.
    return float(np.sqrt(max(near - 0.5, 0) / (far + 1e-6)))
