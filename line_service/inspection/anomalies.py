"""Finds the cells of a sheet that do not look like the rest of its own wood. It needs no labels and no species.

Each cell has a tone and two hues, all as logarithms, so that the light's strength and colour cancel. Wood varies most
across its grain and hardly along it. So a stripe from end to end must stand out far more than a blot to count.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from line_service.inspection.overview import Flags, Overview

Field = NDArray[np.float32]

_LEAST_CELLS = 100
_BLACK = 0.06  # of the wood's brightness, added before the logarithm, since the darkest cells have no sure hue
_MOST_SHADING = 0.25  # of tone, that uneven light may explain
_NEIGHBOURHOOD_CELLS = 15
# A cell stands out beyond the larger of a floor, and so many times the wood's own spread.
_DARK = 0.5, 5.0
_PALE = 0.36, 5.0
_HUE = 0.14, 6.0
_BLOT = 0.25, 6.0
_FRINGE = 0.6  # of the limit: how far down an anomaly is followed from where it passes that


class Anomalies(NamedTuple):
    """(rows, columns) of cells."""

    core: Flags  # surely unlike the wood
    extent: Flags  # the cores with their fringes, and any other cells as unusual as those
    foreign: Flags  # the part of the cores that no knot looks like: paler than the wood, or of another hue


def find_anomalies(overview: Overview) -> Anomalies:
    wood = overview.wood_cells
    if np.count_nonzero(wood) < _LEAST_CELLS:
        return Anomalies(*[np.zeros_like(wood)] * 3)
    tone, *hues = _tone_and_hues(overview.cells, wood)
    tone = tone - _shading(tone, wood)
    spread = _spread(tone, wood)
    dark, pale = -tone / _limit(_DARK, spread), tone / _limit(_PALE, spread)
    off_hues = [_beyond_tone(hue, tone, wood) for hue in hues]
    tinted = np.hypot(*(hue / _limit(_HUE, _spread(hue, wood)) for hue in off_hues))

    smooth = _smoothed(tone, wood, 3)
    blots = smooth - _along_grain(smooth, wood)
    blotted = np.abs(blots) / _limit(_BLOT, _deviation(_sample(blots, wood)))
    # A line one cell wide is grain, or else it is for the detector and the search for long lines.
    wide = np.ones((2, 2), np.uint8)
    shade = np.maximum(np.maximum(dark, pale), blotted) * wood
    strength = np.maximum(_opened(shade, wide), tinted * wood)
    not_dark = tone > -_DARK[0]
    return Anomalies(strength > 1, strength > _FRINGE, (strength > 1) & not_dark & ((pale > 1) | (tinted > 1.3)))


def _opened(field: Field, square: NDArray[np.uint8]) -> Field:
    """With opposite anchors, since a square of even side would otherwise shift what it keeps."""
    return cv2.dilate(cv2.erode(field, square, anchor=(0, 0)), square, anchor=(len(square) - 1,) * 2)


def _limit(rule: tuple[float, float], spread: float) -> np.float32:
    floor, times = rule
    return np.float32(min(max(floor, times * spread), 2 * floor))


def _sample(field: Field, wood: Flags) -> Field:
    values = field[wood]
    return values[:: len(values) // 4000 * 2 + 1]


def _deviation(values: Field) -> float:
    """A standard deviation that outliers do not move."""
    return float(1.48 * np.median(np.abs(values - np.median(values))))


def _smoothed(field: Field, wood: Flags, side: int) -> Field:
    weights = wood.astype(np.float32)
    return cv2.blur(field * weights, (side, side)) / (cv2.blur(weights, (side, side)) + np.float32(1e-6))


def _spread(field: Field, wood: Flags) -> float:
    """About each cell's neighbourhood, so that a large stain does not pass for the wood's own variety."""
    return _deviation(_sample(field - _smoothed(field, wood, _NEIGHBOURHOOD_CELLS), wood))


def _tone_and_hues(cells: NDArray[np.uint8], wood: Flags) -> list[Field]:
    """Each is 0 for the sheet's usual wood."""
    black = _BLACK * cv2.mean(cells, wood.view(np.uint8))[0] + 2
    red, green, blue = (cv2.LUT(plane, np.log(np.arange(256) + black, dtype=np.float32)) for plane in cv2.split(cells))
    tone = cv2.addWeighted(red, 0.45, green, 0.55, 0)
    return [field - np.median(_sample(field, wood)) for field in (tone, red - green, 0.7 * (green - blue))]


def _shading(tone: Field, wood: Flags) -> Field:
    """The slope and the bowl that a lamp and a lens give, fitted to the usual cells."""
    x, y = np.meshgrid(*(np.linspace(-1, 1, side, dtype=np.float32) for side in tone.shape[::-1]))
    terms = [np.ones_like(x), x, y, x * x + y * y]
    usual = wood & (np.abs(tone) < _MOST_SHADING)
    inputs = np.stack([_sample(term, usual) for term in terms], 1)
    weights = np.linalg.lstsq(inputs, _sample(tone, usual))[0]
    fitted = sum(weight * term for weight, term in zip(weights, terms, strict=True))
    return np.clip(fitted, -_MOST_SHADING, _MOST_SHADING, dtype=np.float32)


def _beyond_tone(hue: Field, tone: Field, wood: Flags) -> Field:
    """Wood browns as it darkens. This is the hue that its tone does not explain."""
    tones, hues = (_sample(field - _smoothed(field, wood, _NEIGHBOURHOOD_CELLS), wood) for field in (tone, hue))
    usual = np.abs(tones) < 3 * _deviation(tones)
    slope = float(tones[usual] @ hues[usual] / (tones[usual] @ tones[usual] + 1e-6))
    explained = np.clip(slope, -1, 1).astype(np.float32) * np.clip(tone, -0.5, 0.5)
    # Light that is uneven changes the tone alone, so either reading of the hue may be the right one.
    return np.where(np.abs(hue) < np.abs(hue - explained), hue, hue - explained)


def _along_grain(field: Field, wood: Flags) -> Field:
    """Each column's median."""
    ordered = np.sort(np.where(wood, field, np.inf)[::2], axis=0)
    middle = np.take_along_axis(ordered, wood[::2].sum(0, keepdims=True) // 2 % len(ordered), 0)
    return np.where(np.isfinite(middle), middle, 0).astype(np.float32)
