"""Colour relative to the sheet's own wood. The networks see only this, so exposure and white balance cancel."""

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

_SAMPLES_PER_SIDE = 96


def wood_colour(picture: NDArray[np.uint8]) -> NDArray[np.float32]:
    """The median RGB of a picture, leaving out the dark belt."""
    step = max(1, max(picture.shape) // _SAMPLES_PER_SIDE)
    pixels = picture[::step, ::step].reshape(-1, 3).astype(np.float32)
    brightness = pixels.sum(1)
    wood = pixels[brightness >= 0.45 * np.percentile(brightness, 90)]
    return usable(np.median(wood, axis=0))


def usable(colour: NDArray[np.float32]) -> NDArray[np.float32]:
    """A deep red species has almost no blue, and dividing by it would turn noise into contrast."""
    return np.asarray(np.maximum(colour, 0.35 * colour.max() + 1), np.float32)


def relative(pixels: Tensor, colour: Tensor) -> Tensor:
    """0 for plain wood and -1 for black. `pixels` is (H, W, 3) from 0 to 255, and `colour` is (3,)."""
    # A gain for a whole row vectorises, where one for a pixel's three values does not.
    rows = pixels.flatten(1).to(colour.dtype, copy=True)
    return rows.mul_((1 / colour).repeat(pixels.shape[1])).sub_(1).view(pixels.shape)
