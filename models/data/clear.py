"""Tiles of clear wood: no labelled defect, and no belt."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from models.data.dataset import Dataset, Sample

_STEP_PX = 8
_HALO_PX = 9  # a knot darkens the wood beyond its label
_BELT = 0.4  # of the wood's brightness


class ClearWood:
    """Draws random square tiles of clear wood from a data set. Its length is how many pictures have one."""

    def __init__(self, data: Dataset, side_px: int, rng: np.random.Generator) -> None:
        self._side_px = side_px
        self._rng = rng
        places = [(sample, _clear_corners(sample, side_px)) for sample in data.samples]
        self._places = [(sample, corners) for sample, corners in places if len(corners)]
        # By the root of the area, so that a few large scans do not crowd out many small frames.
        weights = np.sqrt([len(corners) + 100 for _, corners in self._places])
        self._chances = weights / weights.sum()

    def __len__(self) -> int:
        return len(self._places)

    def draw(self) -> NDArray[np.uint8]:
        """(side_px, side_px, 3) RGB."""
        sample, corners = self._places[self._rng.choice(len(self._places), p=self._chances)]
        top, left = self._rng.choice(corners) + self._rng.integers(_STEP_PX, size=2)
        return sample.picture[top : top + self._side_px, left : left + self._side_px]


def _clear_corners(sample: Sample, side_px: int) -> NDArray[np.int64]:
    """(N, 2) rows and columns, on a grid, at which a tile is clear even when moved by up to a step."""
    grey = cv2.transform(sample.picture, np.full((1, 3), 1 / 3))
    brightness = cv2.blur(grey, (_HALO_PX, _HALO_PX))
    belt = brightness < _BELT * sample.colour.mean()
    bad = (sample.mask > 0) | belt
    with_halo = cv2.dilate(bad.view(np.uint8), np.ones((_HALO_PX, _HALO_PX), np.uint8))
    sums = cv2.integral(with_halo)[::_STEP_PX, ::_STEP_PX]
    span = math.ceil(side_px / _STEP_PX) + 1
    bad_in_tile = sums[span:, span:] - sums[:-span, span:] - sums[span:, :-span] + sums[:-span, :-span]
    return np.argwhere(bad_in_tile == 0) * _STEP_PX
