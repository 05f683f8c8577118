"""Changes of pose and light that must not change what a defect is."""

import cv2
import numpy as np
from numpy.typing import NDArray

_LUMA = np.array([0.3, 0.59, 0.11])
_NOISE = np.random.default_rng(0).standard_normal(2**18, np.float32)  # drawing it afresh costs more than the scan


def random_pose(
    rng: np.random.Generator, centre: NDArray[np.float64], size: tuple[int, int], zoom: float, turn_deg: float
) -> NDArray[np.float64]:
    """A 2 × 3 map from a crop of `size` to a picture, around `centre`: mirrored, and half the time zoomed and turned.

    The other half stay on whole pixels, since resampling softens the hairline cracks that a camera shows sharp.
    """
    linear = np.diag(rng.choice([-1.0, 1.0], 2))
    resampled = rng.random() < 0.5
    if resampled:
        turn = np.radians(rng.normal(0, turn_deg))
        rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
        linear = rotation @ linear * zoom ** rng.uniform(-1, 1) * rng.uniform(0.93, 1.07, 2)
    offset = centre - linear @ (np.array(size) - 1) / 2
    return np.column_stack([linear, offset if resampled else offset.round()])


def relight(rng: np.random.Generator, light: NDArray[np.float32]) -> NDArray[np.float32]:
    """Varies (H, W, 3) relative colour as other lamps, lenses, cameras and species would."""
    height, width = light.shape[:2]
    if rng.random() < 0.12:  # overexposed
        light = np.minimum(light.reshape(height, -1), np.tile(rng.random(3, np.float32) * 0.3, width)).reshape(
            light.shape
        )
    if rng.random() < 0.12:  # a coarser camera
        small = cv2.resize(light, None, fx=0.7, fy=0.7, interpolation=cv2.INTER_LINEAR)
        light = np.asarray(cv2.resize(small, (width, height)), np.float32)
    if rng.random() < 0.25:  # a lens that is softer, or a camera that sharpens
        soft = cv2.GaussianBlur(light, (0, 0), rng.uniform(0.5, 1))
        softness = rng.uniform(-0.8, 0.8)
        light = cv2.addWeighted(light, 1 - softness, soft, softness, 0)
    if rng.random() < 0.15:
        start = rng.integers(len(_NOISE) - light.size)
        light = light + _NOISE[start : start + light.size].reshape(light.shape) * np.float32(rng.uniform(0, 0.03))
    saturation = 0 if rng.random() < 0.15 else rng.uniform(0.75, 1.25)
    mix = (saturation * np.eye(3) + (1 - saturation) * _LUMA) * rng.uniform(0.85, 1.18)
    gain = rng.uniform(0.88, 1.12) * rng.uniform(0.96, 1.04, 3)
    return np.asarray(cv2.transform(light, np.column_stack([mix * gain, mix @ (gain - 1)])), np.float32)
