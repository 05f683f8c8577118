"""Tells the belt from the wood: by what was taught of the empty belt, or else by a guess from the picture's rim."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from camera.belt_colour import SAME, Colour, belt_colour
from camera.calibration.belt import in_cells
from line_service.domain.codes import Reason
from line_service.domain.errors import NotInspectedError
from models.detection.tone import sample_pixels, wood_colour

Mask = NDArray[np.uint8]  # 255 or 0 for each pixel
Cells = NDArray[np.float32]  # (rows, columns, 3) RGB, coarser than the picture

DARK_BELT = 60  # grey levels: no brighter than this
_BACKLIGHT = 220  # no darker than this
_LEAST_SHEET = 0.02  # of the picture
_EDGE = 0.3  # of the way from belt to wood, where the one becomes the other
_LEAST_EDGE = 10  # grey levels
_NOISE = 6  # grey levels by which bare belt may differ from what is expected
_SHADOW = 0.75  # of the light, beside a sheet's edge
_FRINGE_PX = 4  # how far from bare belt a pixel may be part belt
_GAINS = 0.35, 2.0  # by which the light may differ from what was taught, for the belt still to be known
_LEAST_RIM_KNOWN = 0.2
_SURROUNDED = 0.85  # of the rim
_DRIFT_GAIN = 1.25
_DRIFT_SHARE = 0.25  # of the rim


@dataclass(frozen=True)
class Backdrop:
    """What is not wood in one picture."""

    wood: Colour
    belt: Colour | None  # its usual colour; None if none is in view
    like_belt: Mask  # nearer to the belt's colour than to the wood's
    bare_belt: Mask  # the very colour of the belt at that place
    exact: bool = False  # `bare_belt` can be trusted, so anything else is wood, however dark
    drifted: bool = False  # from what was taught

    def not_wood(self) -> Mask:
        backlit = self.belt is not None and self.belt.min() > _BACKLIGHT  # a thin split is then bright, but never bare
        if backlit or not self.exact:
            return self.like_belt
        fringe = np.ones((2 * _FRINGE_PX + 1,) * 2, np.uint8)
        return cv2.bitwise_and(self.like_belt, cv2.dilate(self.bare_belt, fringe))


class _Expectation(NamedTuple):
    """The belt as it should look in this picture."""

    cells: Cells
    noise: float
    gain: Colour  # of the light, over that of the reference
    rim_known: float  # the share of the picture's rim that is as expected


def find_backdrop(picture: NDArray[np.uint8], taught: NDArray[np.uint8] | None) -> Backdrop:
    """`taught` is the empty belt, in cells that span this picture."""
    pixels, seen = sample_pixels(picture), in_cells(picture)
    if taught is not None:
        expected = _expect(seen, taught.astype(np.float32))
        if expected.rim_known < _LEAST_RIM_KNOWN:
            raise NotInspectedError(_why_empty(np.median(pixels, axis=0), otherwise=Reason.BELT_CHANGED))
        return _against(picture, seen, expected, drifted=_has_drifted(expected))

    rim = np.concatenate([picture[[0, -1], ::4].reshape(-1, 3), picture[::4, [0, -1]].reshape(-1, 3)])
    belt = belt_colour(rim, pixels)
    if belt is None:
        return no_belt(picture)
    expected = _expect(seen, np.broadcast_to(belt, seen.shape))
    if expected.rim_known >= _SURROUNDED:
        return _against(picture, seen, expected)
    # Too little of it shows to know how it varies.
    wood = _wood_colour(pixels, belt, belt)
    contrast = np.abs(wood - belt)
    like_belt = _between(picture, belt, belt, np.maximum(_EDGE * contrast, _LEAST_EDGE))
    return Backdrop(wood, belt, like_belt, _between(picture, belt, belt, np.maximum(0.04 * contrast, _NOISE)))


def no_belt(picture: NDArray[np.uint8]) -> Backdrop:
    nothing = np.zeros(picture.shape[:2], np.uint8)
    return Backdrop(wood_colour(sample_pixels(picture), dark_belt=False), None, nothing, nothing)


def _against(
    picture: NDArray[np.uint8], seen: NDArray[np.uint8], expected: _Expectation, drifted: bool = False
) -> Backdrop:
    belt = np.median(expected.cells[::8, ::8], axis=(0, 1))
    wood = _wood_colour(sample_pixels(seen), sample_pixels(expected.cells), belt)
    low, high = _bounds(expected.cells)
    shadow = np.float32(_SHADOW) * low
    bare_belt = _between(picture, shadow if belt.max() < DARK_BELT else low, high, np.float32(expected.noise))
    reach = np.maximum(_EDGE * np.abs(wood - belt), max(_LEAST_EDGE, expected.noise))
    like_belt = _between(picture, np.minimum(low, shadow + reach), high, reach)
    return Backdrop(wood, belt, like_belt, bare_belt, exact=True, drifted=drifted)


def _bounds(cells: Cells) -> tuple[Cells | Colour, Cells | Colour]:
    """The darkest and lightest that the belt may be: at each place or, where that will do, for all of it at once."""
    lowest, highest = np.array([cv2.minMaxLoc(plane)[:2] for plane in cv2.split(cells)], np.float32).T
    if (highest - lowest).max() <= 1.5 * _NOISE:
        return lowest, highest
    neighbours = np.ones((3, 3), np.uint8)  # a guide's edge may lie anywhere in its cell, and the camera may shake
    return cv2.erode(cells, neighbours), cv2.dilate(cells, neighbours)


def _wood_colour(pixels: NDArray[np.float32], expected: NDArray[np.float32], belt: Colour) -> Colour:
    unlike_belt = pixels[np.abs(pixels - expected).max(1) > SAME]
    if len(unlike_belt) < _LEAST_SHEET * len(pixels):
        raise NotInspectedError(_why_empty(belt, otherwise=Reason.NO_SHEET))
    # A belt with a sheen or stains would otherwise pass for the wood when there is little of that.
    return wood_colour(unlike_belt, dark_belt=belt.max() < DARK_BELT)


def _why_empty(colour: Colour, otherwise: Reason) -> Reason:
    if colour.max() < 8:
        return Reason.BLACK_FRAME
    return Reason.BLOWN_OUT if colour.min() > 245 else otherwise


def _between(
    picture: NDArray[np.uint8], low: Cells | Colour, high: Cells | Colour, margin: Colour | np.float32
) -> Mask:
    """Where each colour lies within the margin of its bounds, which are one colour or a grid of cells."""
    darkest, lightest = (np.clip(bound, 0, 255).round().astype(np.uint8) for bound in (low - margin, high + margin))
    if low.ndim == 1:
        return cv2.inRange(picture, tuple(darkest.tolist()), tuple(lightest.tolist()))
    size = picture.shape[1::-1]
    darkest, lightest = (cv2.resize(bound, size, interpolation=cv2.INTER_NEAREST) for bound in (darkest, lightest))
    return cv2.inRange(picture, darkest, lightest)


def _expect(seen: NDArray[np.uint8], reference: Cells) -> _Expectation:
    """The reference under this picture's light: one gain for each colour, and a smooth fall towards the corners."""
    rows, columns = _rim_cells(seen.shape)
    rim, reference_rim = seen[rows, columns].astype(np.float32), reference[rows, columns]
    ratios = (rim + 1) / (reference_rim + 1)
    plausible = ((ratios > _GAINS[0]) & (ratios < _GAINS[1])).all(1)
    if plausible.mean() < _LEAST_RIM_KNOWN:
        return _Expectation(reference, _NOISE, np.ones(3, np.float32), 0)
    gain = np.median(ratios[plausible], axis=0)
    lit = reference_rim * gain
    alike = plausible & (np.abs(rim - lit) <= SAME + 0.25 * lit).all(1)

    x, y = (np.linspace(-1, 1, side, dtype=np.float32) for side in seen.shape[1::-1])
    terms = np.stack([np.ones(len(rows)), x[columns], y[rows], x[columns] ** 2 + y[rows] ** 2], 1)
    brightness = rim.sum(1) / (lit.sum(1) + 1e-3)
    known = alike
    for _ in range(2):  # the second fit leaves out what the first could not explain
        normal = terms[known].T @ terms[known] + np.diag([0, 1, 1, 1])
        level, by_x, by_y, by_radius = np.linalg.lstsq(normal, terms[known].T @ brightness[known])[0]
        errors = np.abs(rim - lit * (terms @ [level, by_x, by_y, by_radius])[:, None]).max(1)
        known = alike & (errors <= SAME)
    if not known.any():
        return _Expectation(reference, _NOISE, gain, 0)
    field = (level + by_x * x + by_radius * x**2) + (by_y * y + by_radius * y**2)[:, None]
    cells = np.minimum(reference * gain * field[..., None], 255).astype(np.float32)
    noise = max(_NOISE, float(np.percentile(errors[known], 95)) + _NOISE / 2)
    return _Expectation(cells, noise, gain, float(known.mean()))


def _rim_cells(shape: tuple[int, ...]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    rim = np.ones(shape[:2], bool)
    rim[1:-1, 1:-1] = False
    rows, columns = np.nonzero(rim)
    return rows, columns


def _has_drifted(expected: _Expectation) -> bool:
    other_light = np.abs(np.log(expected.gain)).max() > np.log(_DRIFT_GAIN)
    other_belt = expected.rim_known < 1 - _DRIFT_SHARE or expected.noise > 2 * _NOISE
    return bool(other_light or other_belt)
