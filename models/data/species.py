"""Lends the grain of other species to training samples, so that a detector learns defects and not one wood."""

import cv2
import numpy as np
from numpy.typing import NDArray

from models.data.dataset import Dataset, Sample

_LEAST_SIDE_PX = 512
_ZOOM = 0.6, 2.4  # pixels of the scan for each pixel of a sample: most scans are finer than a line's camera
_DEFECTS_ONLY = 0.6  # of the mixed samples: the rest keep their own grain too
_NO_FLIP = 2  # after OpenCV's three flip codes
_RIM = np.ones((5, 5), np.uint8)


def clear_scans(data: Dataset) -> list[Sample]:
    """The large pictures that have no labels."""
    return [sample for sample in data.samples if not sample.labels and min(sample.shape) >= _LEAST_SIDE_PX]


class SpeciesMixer:
    """Multiplies a `share` of the samples by a random crop of clear wood. It does nothing if the data has none."""

    def __init__(self, data: Dataset, share: float, rng: np.random.Generator) -> None:
        self._scans = clear_scans(data)
        self._share = share
        self._rng = rng

    def draws(self) -> bool:
        """Whether the next sample is to be mixed."""
        return bool(self._scans) and self._rng.random() < self._share

    def mix(
        self, light: NDArray[np.float32], defects: NDArray[np.bool_], covers_px: tuple[int, int]
    ) -> NDArray[np.float32]:
        """`light` is (H, W, 3) relative colour, and shows a piece of wood whose width and height are `covers_px`."""
        rng = self._rng
        grain = self._grain(covers_px, light.shape[:2])
        rim = cv2.dilate(defects.view(np.uint8), _RIM).astype(np.float32)
        kept = cv2.GaussianBlur(rim, (0, 0), 1.5)[..., None]
        if rng.random() < _DEFECTS_ONLY:
            light = light * kept
        # A knot replaces the grain more than it lies on it.
        grain *= 1 - kept * np.float32(rng.uniform(0.2, 1))
        return (1 + light) * (1 + grain) - 1

    def _grain(self, covers_px: tuple[int, int], shape: tuple[int, ...]) -> NDArray[np.float32]:
        """The relative colour of a random piece of a clear scan, resized to `shape`."""
        rng = self._rng
        scan = self._scans[rng.integers(len(self._scans))]
        zoom = np.exp(rng.uniform(*np.log(_ZOOM)))
        wanted = np.multiply(covers_px[::-1], zoom).astype(int)  # rows and columns
        size = np.clip(wanted, 1, scan.shape)
        top, left = rng.integers(scan.shape - size + 1)
        piece = scan.picture[top : top + size[0], left : left + size[1]]
        method = cv2.INTER_AREA if size[1] > 1.5 * shape[1] else cv2.INTER_LINEAR
        piece = cv2.resize(piece, shape[::-1], interpolation=method)
        flip = int(rng.integers(-1, _NO_FLIP + 1))
        if flip != _NO_FLIP:
            piece = cv2.flip(piece, flip)
        return piece / scan.colour - np.float32(1)
