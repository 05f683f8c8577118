"""Is a picture fit to be inspected?"""

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

_LINES = 48
_NEAR_PX = 1
_FAR_PX = 6
_WHITE = 252
_ROUNDING_NOISE = 0.5  # the mean square that rounding to whole grey levels alone can give


class Quality(BaseModel):
    """A picture's exposure and sharpness."""

    model_config = ConfigDict(frozen=True)

    brightness: float  # the median of the brightest colour, 0 to 255
    clipped: float  # the share of pixels that are white in every colour
    focus: float  # fine contrast over coarse contrast, in the worse direction: near 0 when blurred


def measure(picture: NDArray[np.uint8]) -> Quality:
    """From a few rows and columns of an (H, W, 3) RGB picture."""
    rows = _some_rows(picture)
    columns = _some_rows(picture.transpose(1, 0, 2))
    red, green, blue = cv2.split(rows)
    brightest = np.maximum(np.maximum(red, green), blue)
    dimmest = np.minimum(np.minimum(red, green), blue)
    return Quality(
        brightness=float(np.median(brightest[:, ::4])),
        clipped=round(float((dimmest >= _WHITE).mean()), 4),
        focus=round(min(_focus(rows), _focus(columns)), 3),
    )


def _some_rows(picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
    step = max(1, len(picture) // _LINES)
    return np.ascontiguousarray(picture[::step])


def _focus(lines: NDArray[np.uint8]) -> float:
    grey = cv2.cvtColor(lines.astype(np.float32), cv2.COLOR_RGB2GRAY)
    if grey.shape[1] <= 2 * _FAR_PX:
        return 0
    fine = max(_contrast(grey, _NEAR_PX) - _ROUNDING_NOISE, 0)
    coarse = _contrast(grey, _FAR_PX)
    return float(np.sqrt(fine / (coarse + 1e-6)))


def _contrast(grey: NDArray[np.float32], step: int) -> float:
    """The mean square of the second difference along the rows."""
    second_difference = grey[:, 2 * step :] - 2 * grey[:, step:-step] + grey[:, : -2 * step]
    return np.square(second_difference).mean()
