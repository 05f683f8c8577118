"""Colour relative to the sheet's own wood. The networks see only this, so exposure and white balance cancel."""

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

_SAMPLES_PER_SIDE = 80
_DARKEST_WOOD = 0.45  # of the brightness of the picture's bright wood
_WEAKEST_CHANNEL = 0.35  # of the strongest


def sample_pixels(picture: NDArray[np.generic]) -> NDArray[np.float32]:
    """(N, 3) pixels from an even grid over the picture."""
    step = max(1, max(picture.shape) // _SAMPLES_PER_SIDE)
    top, left = (min(step, side) // 2 for side in picture.shape[:2])
    return picture[top::step, left::step].reshape(-1, 3).astype(np.float32)


def wood_colour(pixels: NDArray[np.float32], dark_belt: bool = True) -> NDArray[np.float32]:
    """The median of (N, 3) RGB pixels. With `dark_belt`, the darkest are taken for that and left out."""
    if dark_belt:
        brightness = pixels.sum(1)
        bright_wood = np.percentile(brightness, 90)
        pixels = pixels[brightness >= _DARKEST_WOOD * bright_wood]
    return np.median(pixels, axis=0)


def divisible(colour: NDArray[np.float32]) -> NDArray[np.float32]:
    """A deep red species has almost no blue, and dividing by it would turn noise into contrast."""
    return np.asarray(np.maximum(colour, _WEAKEST_CHANNEL * colour.max() + 1), np.float32)


def reference_colour(picture: NDArray[np.uint8]) -> NDArray[np.float32]:
    """What to divide a picture by, when nothing else is known of its wood."""
    return divisible(wood_colour(sample_pixels(picture)))


def relative(pixels: Tensor, colour: Tensor) -> Tensor:
    """0 for plain wood and -1 for black. `pixels` is (H, W, 3) from 0 to 255, and `colour` is (3,)."""
    # A gain for a whole row vectorises, where one for a pixel's three values does not.
    rows = pixels.flatten(1).to(colour.dtype, copy=True)
    row_gains = (1 / colour).repeat(pixels.shape[1])
    return rows.mul_(row_gains).sub_(1).view(pixels.shape)
