"""How far the belt moved between two frames, from the wood that both show."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import fft

from camera.belt_colour import Colour, belt_colour

_COLUMNS = 256
_WOOD = 20  # grey levels from the belt
_LEAST_ROW_SHARE = 0.02  # less wood than this in a row is dust
_LEAST_PIXELS = 2000  # of wood in an overlap
_LEAST_SIGNIFICANCE = 10  # in standard deviations of a chance match
_SPEED_ERROR = 0.05


@dataclass(frozen=True)
class Survey:
    """A frame narrowed to a few columns, with every row kept."""

    belt: Colour | None
    wood: NDArray[np.bool_]  # for each row
    inside: NDArray[np.int64]  # pixels in each row that are well inside the wood
    energy: NDArray[np.float32]  # of the texture, in each row
    spectrum: NDArray[np.complex64]  # of the texture, down each column


def survey(picture: NDArray[np.uint8], belt: Colour | None) -> Survey:
    """`belt` is its colour as last seen, for a frame that shows none of it."""
    narrow = np.asarray(cv2.resize(picture, (_COLUMNS, len(picture)), interpolation=cv2.INTER_AREA), np.uint8)
    seen = belt_colour(picture[::8, [0, -1]].reshape(-1, 3), narrow[::16, ::4].reshape(-1, 3).astype(np.float32))
    belt = belt if seen is None else seen
    wood = (
        np.full(narrow.shape[:2], 255, np.uint8)
        if belt is None
        else ~cv2.inRange(narrow, tuple((belt - _WOOD).tolist()), tuple((belt + _WOOD).tolist()))
    )
    # The grain runs along the belt and looks the same after any travel, so only its changes along the belt count.
    # Clipping them keeps one knot from matching another.
    inside = cv2.erode(wood, np.ones((11, 3), np.uint8)) > 0
    texture = np.clip(cv2.Sobel(cv2.cvtColor(narrow, cv2.COLOR_RGB2GRAY), cv2.CV_32F, 0, 1, ksize=1), -3, 3) * inside
    rows = np.count_nonzero(wood, axis=1) >= _LEAST_ROW_SHARE * _COLUMNS
    return Survey(belt, rows, inside.sum(1), np.square(texture).sum(1), fft.rfft(texture, 2 * len(picture), axis=0))


def travel_px(earlier: Survey, later: Survey, expected_px: float) -> float | None:
    """None when the overlap holds wood that does not match. With no wood in it, the expected travel is good enough."""
    rows = len(earlier.wood)
    products = fft.irfft((earlier.spectrum * later.spectrum.conj()).sum(1))[:rows]
    energies = earlier.energy[::-1].cumsum()[::-1] * later.energy.cumsum()[::-1]
    pixels = np.minimum(earlier.inside[::-1].cumsum(), later.inside.cumsum())[::-1]
    likeness = products / np.sqrt(energies + 1)
    scores = np.where((pixels >= _LEAST_PIXELS) & (likeness * np.sqrt(pixels) >= _LEAST_SIGNIFICANCE), likeness, 0)
    near = np.abs(np.arange(rows) - expected_px) <= _SPEED_ERROR * expected_px + 8
    if expected_px >= rows:  # as when frames were lost
        return 0 if scores[0] > 0.5 else expected_px
    # Anything but the expected travel means that the belt stopped or started, and needs clearly better evidence.
    best = int(np.where(near, scores, 0.7 * scores * (scores > 0.3)).argmax())
    if not scores[best] or not (near[best] or scores[best] > 0.3):
        return expected_px if pixels[near].min() < _LEAST_PIXELS else None
    if not 0 < best < rows - 1:
        return best
    before, peak, after = likeness[best - 1 : best + 2]
    return best + float(np.clip(0.5 * (before - after) / min(before - 2 * peak + after, -1e-6), -0.5, 0.5))
