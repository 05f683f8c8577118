"""Guesses the belt's colour from a picture's rim: a dark belt, a coloured one, a backlight, or none in view."""

import numpy as np
from numpy.typing import NDArray

Colour = NDArray[np.float32]

SAME = 14  # grey levels within which two pixels of belt agree


def belt_colour(rim: NDArray[np.uint8], pixels: NDArray[np.float32]) -> Colour | None:
    """From the picture's outermost pixels, and a sample of all of them."""
    colours = rim.astype(np.float32)
    brightness, all_brightness = colours.max(1), pixels.max(1)
    dark = np.median(colours[brightness <= np.percentile(brightness, 8)], axis=0)
    near = np.abs(colours - dark).max(1) <= SAME
    coloured = np.ptp(pixels, axis=1).mean() > 1
    stands_out = dark.max() < 0.4 * np.percentile(all_brightness, 90) or (coloured and _warm(np.median(pixels, axis=0)))
    if dark.max() < 60 and not _warm(dark) and near.mean() >= 0.06 and (stands_out or near.mean() > 0.9):
        return np.asarray(np.median(colours[near], axis=0))
    usual = np.median(colours, axis=0)
    plain = (np.abs(colours - usual).max(1) <= 5).mean() >= 0.45
    if (
        plain
        and not _warm(usual)
        and (coloured or usual.min() > 245 or (np.abs(pixels - usual).max(1) > 40).mean() > 0.3)
    ):
        return np.asarray(usual)
    return None


def _warm(colour: Colour) -> bool:
    """Every species is redder than it is blue."""
    return bool(colour[0] > 24 and colour[0] - colour[2] > 0.15 * colour[0] + 3)
