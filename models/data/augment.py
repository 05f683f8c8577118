"""Changes of pose and light that must not change what a defect is."""

import cv2
import numpy as np
from numpy.typing import NDArray

_LUMA = np.array([0.3, 0.59, 0.11])
_NOISE = np.random.default_rng(0).standard_normal(2**18, np.float32)  # drawing it afresh costs more than a network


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
        scale = zoom ** rng.uniform(-1, 1)
        stretch = rng.uniform(0.93, 1.07, 2)
        linear = rotation @ linear * scale * stretch
    offset = centre - linear @ (np.array(size) - 1) / 2
    return np.column_stack([linear, offset if resampled else offset.round()])


def relight(rng: np.random.Generator, light: NDArray[np.float32]) -> NDArray[np.float32]:
    """Varies (H, W, 3) relative colour as other lamps, lenses, cameras and species would."""
    if rng.random() < 0.12:
        light = _overexposed(rng, light)
    if rng.random() < 0.12:
        light = _coarser(light)
    if rng.random() < 0.25:
        light = _softer_or_sharper(rng, light)
    if rng.random() < 0.15:
        light = _noisy(rng, light)
    return _recoloured(rng, light)


def _overexposed(rng: np.random.Generator, light: NDArray[np.float32]) -> NDArray[np.float32]:
    height, width = light.shape[:2]
    ceiling = rng.random(3, np.float32) * 0.3
    rows = np.minimum(light.reshape(height, -1), np.tile(ceiling, width))  # whole rows vectorise
    return rows.reshape(light.shape)


def _coarser(light: NDArray[np.float32]) -> NDArray[np.float32]:
    height, width = light.shape[:2]
    small = cv2.resize(light, None, fx=0.7, fy=0.7, interpolation=cv2.INTER_LINEAR)
    return np.asarray(cv2.resize(small, (width, height)), np.float32)


def _softer_or_sharper(rng: np.random.Generator, light: NDArray[np.float32]) -> NDArray[np.float32]:
    soft = cv2.GaussianBlur(light, (0, 0), rng.uniform(0.5, 1))
    softness = rng.uniform(-0.8, 0.8)
    return cv2.addWeighted(light, 1 - softness, soft, softness, 0)


def _noisy(rng: np.random.Generator, light: NDArray[np.float32]) -> NDArray[np.float32]:
    start = rng.integers(len(_NOISE) - light.size)
    noise = _NOISE[start : start + light.size].reshape(light.shape)
    return light + noise * np.float32(rng.uniform(0, 0.03))


def _recoloured(rng: np.random.Generator, light: NDArray[np.float32]) -> NDArray[np.float32]:
    """Changes the saturation, contrast, exposure and white balance in one pass."""
    monochrome = rng.random() < 0.15
    saturation = 0 if monochrome else rng.uniform(0.75, 1.25)
    contrast = rng.uniform(0.85, 1.18)
    mix = (saturation * np.eye(3) + (1 - saturation) * _LUMA) * contrast
    exposure = rng.uniform(0.88, 1.12)
    gain = exposure * rng.uniform(0.96, 1.04, 3)
    offset = mix @ (gain - 1)  # a gain acts on 1 + light
    return np.asarray(cv2.transform(light, np.column_stack([mix * gain, offset])), np.float32)
