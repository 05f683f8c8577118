"""Notices a defect that repeats at one place in the camera's view while the sheets change, as dirt on a lens does."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from line_service.domain.base import Point
from line_service.domain.plan import SAME_SPOT_MM, Defect

_SHEETS = 4  # remembered
_SUSPECT = 2  # sightings among those, after which the next one there is not punched
_MOST_PER_SHEET = 200

Spots = NDArray[np.complex128]  # x + iy, in the camera's pixels


class RepeatTracker:
    """`suspects_px` are the places where a defect has repeated, and `confirmed_px` where it then came yet again."""

    def __init__(self, mm_per_px: float) -> None:
        self.suspects_px: list[Point] = []
        self.confirmed_px: list[Point] = []
        self._reach_px = SAME_SPOT_MM / mm_per_px
        self._recent: deque[Spots] = deque(maxlen=_SHEETS)

    def see(self, defects: list[Defect]) -> None:
        """Takes one inspected sheet's."""
        places = [complex(*defect.camera_px) for defect in defects if defect.camera_px and not defect.through]
        self._recent.append(np.array(places[:_MOST_PER_SHEET], complex))
        spots = np.concatenate(self._recent)
        seen_on = [(np.abs(spots[:, None] - sheet) <= self._reach_px).any(1) for sheet in self._recent]
        sightings = np.sum(seen_on, axis=0)
        self.suspects_px = self._distinct(spots[sightings >= _SUSPECT])
        self.confirmed_px = self._distinct(spots[sightings > _SUSPECT])

    def _distinct(self, spots: Spots) -> list[Point]:
        close = np.abs(spots[:, None] - spots) <= self._reach_px / 2
        has_earlier_twin = np.tril(close, -1).any(1)
        return [(spot.real, spot.imag) for spot in spots[~has_earlier_twin].tolist()]
