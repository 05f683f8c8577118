"""Notices a defect that stays with the camera while the sheets change."""

from collections import deque

import numpy as np

from line_service.record import SAME_SPOT_MM, Point, Record

_SHEETS = 4  # remembered
_SUSPECT = 2  # sightings among those, after which the next one there is not punched


class DirtWatch:
    def __init__(self, mm_per_px: float) -> None:
        self._reach_px = SAME_SPOT_MM / mm_per_px
        self._recent: deque[np.ndarray] = deque(maxlen=_SHEETS)
        self.suspects_px: list[Point] = []
        self.found_px: list[Point] = []  # those that have been seen yet again

    def see(self, record: Record) -> None:
        if record.outcome == "not_inspected":
            return
        self._recent.append(
            np.array([complex(*defect.camera_px) for defect in record.defects if defect.camera_px][:200])
        )
        spots = np.concatenate(self._recent)
        sightings = np.sum(
            [(np.abs(spots[:, None] - sheet) <= self._reach_px).any(1) for sheet in self._recent], axis=0
        )
        self.suspects_px, self.found_px = (
            self._distinct(spots[sightings >= least]) for least in (_SUSPECT, _SUSPECT + 1)
        )

    def _distinct(self, spots: np.ndarray) -> list[Point]:
        firsts = ~np.tril(np.abs(spots[:, None] - spots) <= self._reach_px / 2, -1).any(1)
        return [(spot.real, spot.imag) for spot in spots[firsts].tolist()]
