"""How far the belt moved between two frames, from the wood that both show."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import fft

from camera.belt_colour import Colour, belt_colour
from camera.calibration.belt import EmptyBelt

_COLUMNS = 256
_WOOD = 20  # grey levels from the belt
_LEAST_ROW_SHARE = 0.02  # less wood than this in a row is dust
_LEAST_PIXELS = 2000  # of wood in an overlap
_LEAST_SIGNIFICANCE = 10  # in standard deviations of a chance match
_SPEED_ERROR = 0.05
_CLEAR_MATCH = 0.3  # a correlation


@dataclass(frozen=True)
class FrameProfile:
    """A frame narrowed to a few columns, with every row kept."""

    belt: Colour | None  # as guessed
    wood: NDArray[np.bool_]  # (rows,)
    inside: NDArray[np.int64]  # (rows,): pixels that are well inside the wood
    energy: NDArray[np.float32]  # (rows,): of the texture
    spectrum: NDArray[np.complex64]  # (rows + 1, columns): of the texture, down each column


def profile_of(picture: NDArray[np.uint8], taught: EmptyBelt | None, last_belt: Colour | None) -> FrameProfile:
    """With no `taught` belt its colour is guessed, or is the `last_belt` seen if this frame shows none of it."""
    size = _COLUMNS, len(picture)
    narrow = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
    belt = None if taught else _guess_belt(picture, narrow, last_belt)
    if taught:
        wood = ~cv2.inRange(cv2.absdiff(narrow, cv2.resize(taught.cells, size)), (0,) * 3, (_WOOD,) * 3)
    elif belt is not None:
        wood = ~cv2.inRange(narrow, tuple((belt - _WOOD).tolist()), tuple((belt + _WOOD).tolist()))
    else:
        wood = np.full(narrow.shape[:2], 255, np.uint8)
    inside = cv2.erode(wood, np.ones((11, 3), np.uint8)) > 0
    # The grain runs along the belt and looks the same after any travel, so only its changes along the belt count.
    # Clipping them keeps one knot from matching another.
    changes = cv2.Sobel(cv2.cvtColor(narrow, cv2.COLOR_RGB2GRAY), cv2.CV_32F, 0, 1, ksize=1)
    texture = np.clip(changes, -3, 3) * inside
    return FrameProfile(
        belt=belt,
        wood=np.count_nonzero(wood, axis=1) >= _LEAST_ROW_SHARE * _COLUMNS,
        inside=inside.sum(1),
        energy=np.square(texture).sum(1),
        spectrum=fft.rfft(texture, 2 * len(picture), axis=0),
    )


def _guess_belt(picture: NDArray[np.uint8], narrow: NDArray[np.uint8], last_belt: Colour | None) -> Colour | None:
    sides = picture[::8, [0, -1]].reshape(-1, 3)
    seen = belt_colour(sides, narrow[::16, ::4].reshape(-1, 3).astype(np.float32))
    return last_belt if seen is None else seen


def travel_px(earlier: FrameProfile, later: FrameProfile, expected_px: float) -> float | None:
    """None when the overlap holds wood that does not match. With no wood in it, the expected travel is good enough."""
    rows = len(earlier.wood)
    correlation, pixels = _correlation_by_travel(earlier, later)
    significant = (pixels >= _LEAST_PIXELS) & (correlation * np.sqrt(pixels) >= _LEAST_SIGNIFICANCE)
    scores = np.where(significant, correlation, 0)
    if expected_px >= rows:  # as when frames were lost
        return 0 if scores[0] > 0.5 else expected_px
    expected = np.abs(np.arange(rows) - expected_px) <= _SPEED_ERROR * expected_px + 8
    # Anything but the expected travel means that the belt stopped or started, and needs clearly better evidence.
    unexpected_scores = np.where(scores > _CLEAR_MATCH, 0.7 * scores, 0)
    best = int(np.where(expected, scores, unexpected_scores).argmax())
    if scores[best] <= (0 if expected[best] else _CLEAR_MATCH):
        return expected_px if pixels[expected].min() < _LEAST_PIXELS else None
    return best + _peak_offset(correlation, best)


def _correlation_by_travel(earlier: FrameProfile, later: FrameProfile) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """For each travel in whole rows: how alike the overlap's textures are, and how many pixels of wood it holds."""
    rows = len(earlier.wood)
    products = fft.irfft((earlier.spectrum * later.spectrum.conj()).sum(1))[:rows]
    energies = earlier.energy[::-1].cumsum()[::-1] * later.energy.cumsum()[::-1]
    pixels = np.minimum(earlier.inside[::-1].cumsum(), later.inside.cumsum())[::-1]
    return products / np.sqrt(energies + 1), pixels


def _peak_offset(values: NDArray[np.float32], at: int) -> float:
    """Where a parabola through three values peaks, from the middle one."""
    if not 0 < at < len(values) - 1:
        return 0
    before, peak, after = values[at - 1 : at + 2]
    curvature = min(before - 2 * peak + after, -1e-6)
    return float(np.clip(0.5 * (before - after) / curvature, -0.5, 0.5))
