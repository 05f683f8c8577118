"""Finds the cells of a sheet that do not look like the rest of its own wood. It needs no labels and no species.

Each cell has a tone and two hues, all as logarithms, so that the light's strength and colour cancel. Wood varies most
across its grain and hardly along it. So a stripe from end to end must stand out further than a blot to count. And
a species with a bold figure shows it all over, so each limit rises with what an ordinary part of this sheet shows.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from line_service.inspection.overview import Field, Flags, Overview, wide_parts
from line_service.inspection.texture import unlike_the_grain

_LEAST_CELLS = 100
_BLACK = 0.12  # of the wood's brightness, added before the logarithm, since the darkest cells have no sure hue
_CLIPPED = 250  # a cell this bright has no sure hue either
_MOST_SHADING = 0.25  # of tone, that uneven light may explain
_NEIGHBOURHOOD_CELLS = 15
_PARTS = 6  # along each side of the sheet
_BOLDEST_PERCENTILE = 98
_FAINT = 0.75  # of the limit is enough for an area
_LEAST_FAINT_MM = 45  # this wide, such as bark on a dark species
_FRINGE = 0.6  # of the limit: how far down an anomaly is followed from where it passes that


class _Limit(NamedTuple):
    """A cell stands out beyond the larger of a floor, and so many times the wood's own figure."""

    floor: float
    times_figure: float

    def at(self, figure: float) -> np.float32:
        return np.float32(max(self.floor, self.times_figure * figure))


_DARK = _Limit(0.45, 2.4)
_PALE = _Limit(0.45, 2.4)
_BLOT = _Limit(0.28, 2.0)
_HUE = _Limit(0.165, 2.8)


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
    tone -= _shading(tone, wood)
    detail = _detail(tone, wood)
    figure = _figure(detail)
    smooth = _smoothed(tone, wood, 3)
    blotted = (_along_grain(smooth, wood) - smooth) / _BLOT.at(figure)
    pale = tone / _PALE.at(figure)
    shade = np.maximum(np.maximum(-tone / _DARK.at(figure), pale), blotted) * wood

    off_hues, hue_figures = zip(*(_beyond_tone(hue, tone, detail, wood) for hue in hues), strict=True)
    tinted = np.hypot(*off_hues) / _HUE.at(np.hypot(*hue_figures)) * (wood & (overview.cells[..., 0] < _CLIPPED))
    # A line one cell wide is grain, or else it is for the detector and the search for long lines.
    strength = np.maximum(_opened(shade, np.ones((2, 2), np.uint8)), tinted)
    core = (strength > 1) | wide_parts(strength > _FAINT, _LEAST_FAINT_MM) | unlike_the_grain(overview)
    foreign = core & (tone > -_DARK.floor) & ((pale > 1) | (tinted > 1.3))
    return Anomalies(core, core | (strength > _FRINGE), foreign)


def _opened(field: Field, square: NDArray[np.uint8]) -> Field:
    """With opposite anchors, since a square of even side would otherwise shift what it keeps."""
    return cv2.dilate(cv2.erode(field, square, anchor=(0, 0)), square, anchor=(len(square) - 1,) * 2)


def _sample(field: Field, wood: Flags) -> Field:
    values = field[wood]
    return values[:: len(values) // 4000 * 2 + 1]


def _smoothed(field: Field, wood: Flags, side: int) -> Field:
    weights = wood.astype(np.float32)
    return cv2.blur(field * weights, (side, side)) / (cv2.blur(weights, (side, side)) + np.float32(1e-6))


def _detail(field: Field, wood: Flags) -> Field:
    """Each cell against its neighbourhood, so that a large stain does not pass for the wood's own variety."""
    return (field - _smoothed(field, wood, _NEIGHBOURHOOD_CELLS)) * wood


def _figure(detail: Field) -> float:
    """The boldest detail of an ordinary part of the sheet. What lies on under half of the parts is left out."""
    parts = min(_PARTS, max(1, min(detail.shape) // 8))
    rows, columns = (side // parts for side in detail.shape)
    by_part = np.abs(detail[: parts * rows, : parts * columns]).reshape(parts, rows, parts, columns).swapaxes(1, 2)
    return float(np.median(np.percentile(by_part.reshape(parts**2, -1), _BOLDEST_PERCENTILE, axis=1)))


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
    if not usual.any():
        return np.zeros_like(tone)
    inputs = np.stack([_sample(term, usual) for term in terms], 1)
    weights = np.linalg.lstsq(inputs, _sample(tone, usual))[0]
    fitted = sum(weight * term for weight, term in zip(weights, terms, strict=True))
    return np.clip(fitted, -_MOST_SHADING, _MOST_SHADING, dtype=np.float32)


def _beyond_tone(hue: Field, tone: Field, tone_detail: Field, wood: Flags) -> tuple[Field, float]:
    """Wood browns as it darkens. This is the hue that its tone does not explain, and the figure in that."""
    hue_detail = _detail(hue, wood)
    tones, hues = _sample(tone_detail, wood), _sample(hue_detail, wood)
    usual = np.abs(tones) <= np.percentile(np.abs(tones), 95)
    slope = np.float32(np.clip(tones[usual] @ hues[usual] / (tones[usual] @ tones[usual] + 1e-6), -1, 1))
    unexplained = hue - slope * np.clip(tone, -0.5, 0.5)
    # Light that is uneven changes the tone alone, so either reading of the hue may be the right one.
    beyond = np.where(np.abs(hue) < np.abs(unexplained), hue, unexplained)
    return beyond, _figure(_detail(beyond, wood))


def _along_grain(field: Field, wood: Flags) -> Field:
    """Each column's median."""
    ordered = np.sort(np.where(wood, field, np.inf)[::2], axis=0)
    middle = np.take_along_axis(ordered, wood[::2].sum(0, keepdims=True) // 2 % len(ordered), 0)
    return np.where(np.isfinite(middle), middle, 0).astype(np.float32)
