"""Finds what has the wood's colour but not its grain: a label with none, or an offcut whose grain runs another way."""

import cv2
import numpy as np
from numpy.typing import NDArray

from line_service.inspection.overview import Field, Flags, Overview, in_cells, wide_parts

_LEAST_SMOOTH_MM = 27
_SMOOTH = 0.25  # of the detail that the sheet's plainer wood has
_PLAINER_PERCENTILE = 30
_LEAST_TURNED_MM = 175  # the grain turns over smaller areas by itself, round a knot or at the tip of an arch
_TURNED_DEG = 20
_DIRECTION_CELLS = 5  # over which the grain's direction is averaged
_CLEAR_DIRECTION = 0.4  # of how clear it usually is on this sheet


def unlike_the_grain(overview: Overview) -> Flags:
    across, along = (cv2.Sobel(overview.grey, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
    xx, yy, xy = (in_cells(product) for product in (across * across, along * along, across * along))
    energy = xx + yy + 1
    return _smooth(energy, overview) | _turned(((xx - yy) + 2j * xy) / energy, overview.wood_cells)


def _smooth(energy: Field, overview: Overview) -> Flags:
    wood = overview.wood_cells
    detail = cv2.blur(np.sqrt(energy) / (overview.cells[..., 1] + np.float32(10)), (3, 3))
    plainer = np.percentile(detail[wood][::7], _PLAINER_PERCENTILE)
    return wide_parts((detail < _SMOOTH * plainer) & wood, _LEAST_SMOOTH_MM)


def _turned(direction: NDArray[np.complex64], wood: Flags) -> Flags:
    """Each `direction` has twice the grain's angle, so that a half turn is no turn. Its size is how clear that is."""
    sample = direction[wood][::7]
    usual = np.median(sample.real) + 1j * np.median(sample.imag)
    turn = direction * wood * np.conj(usual) / (abs(usual) ** 2 + 1e-6)
    cosine, sine = (cv2.blur(part, (_DIRECTION_CELLS,) * 2) for part in (turn.real, turn.imag))
    clarity = np.hypot(cosine, sine)
    turned = (clarity > _CLEAR_DIRECTION) & (cosine < np.cos(np.radians(2 * _TURNED_DEG)) * clarity)
    return wide_parts(turned & wood, _LEAST_TURNED_MM)
