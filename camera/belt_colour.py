"""Guesses the belt's colour from a picture's rim: a dark belt, a coloured one, a backlight, or none in view."""

import numpy as np
from numpy.typing import NDArray

Colour = NDArray[np.float32]

SAME = 14  # grey levels within which two pixels of belt agree
_BRIGHTEST_DARK_BELT = 60
_LEAST_DARK_SHARE = 0.06  # of the rim
_PLAIN = 5  # grey levels within which a coloured belt or a backlight is even
_LEAST_PLAIN_SHARE = 0.45  # of the rim
_ALL_ROUND = 0.9  # of the rim
_DIMMEST_BACKLIGHT = 245
_UNLIKE = 40  # grey levels by which wood differs from a plain belt


def belt_colour(rim: NDArray[np.uint8], pixels: NDArray[np.float32]) -> Colour | None:
    """From the picture's outermost pixels and a sample of all of them, both (N, 3). None if no belt is in view."""
    rim_colours = rim.astype(np.float32)
    in_colour = bool(np.ptp(pixels, axis=1).mean() > 1)
    dark = _dark_belt(rim_colours, pixels, in_colour)
    if dark is not None:
        return dark
    return _plain_belt(rim_colours, pixels, in_colour)


def _dark_belt(rim: NDArray[np.float32], pixels: NDArray[np.float32], in_colour: bool) -> Colour | None:
    """The rim's darkest colour, if enough of the rim has it and it is not wood."""
    brightness = rim.max(1)
    darkest = np.median(rim[brightness <= np.percentile(brightness, 8)], axis=0)
    alike = np.abs(rim - darkest).max(1) <= SAME
    if darkest.max() >= _BRIGHTEST_DARK_BELT or _warm(darkest) or alike.mean() < _LEAST_DARK_SHARE:
        return None
    much_darker_than_wood = darkest.max() < 0.4 * np.percentile(pixels.max(1), 90)
    wood_is_warm = in_colour and _warm(np.median(pixels, axis=0))
    all_round = alike.mean() > _ALL_ROUND
    if much_darker_than_wood or wood_is_warm or all_round:
        return np.asarray(np.median(rim[alike], axis=0))
    return None


def _plain_belt(rim: NDArray[np.float32], pixels: NDArray[np.float32], in_colour: bool) -> Colour | None:
    """The rim's usual colour, if it is more even than wood is."""
    usual = np.median(rim, axis=0)
    alike = np.abs(rim - usual).max(1) <= _PLAIN
    if _warm(usual):  # a dusty belt or a table may be, but no wood is so even all the way round
        return np.asarray(usual) if alike.mean() >= _ALL_ROUND else None
    shaded = np.abs(rim - usual * (rim.sum(1, keepdims=True) / usual.sum().clip(1))).max(1) <= _PLAIN
    unevenly_lit = in_colour and shaded.mean() >= _ALL_ROUND and _warm(np.median(pixels, axis=0))
    if alike.mean() < _LEAST_PLAIN_SHARE and not unevenly_lit:
        return None
    # In grey, wood is not warm either, so something else must tell the two apart.
    backlit = usual.min() > _DIMMEST_BACKLIGHT
    unlike = np.abs(pixels - usual).max(1) > _UNLIKE
    if in_colour or backlit or unlike.mean() > 0.3:
        return np.asarray(usual)
    return None


def _warm(colour: Colour) -> bool:
    """Every species is redder than it is blue."""
    red, _, blue = colour
    return bool(red > 24 and red - blue > 0.15 * red + 3)
