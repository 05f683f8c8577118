"""The figure of clear peeled veneer, with the grain running down the picture."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

Colour = tuple[int, int, int]
Field = NDArray[np.float32]

_COARSE = 4  # The ring field is smooth, so it is built at a quarter of the size.
_FIBRE_TILE_PX = 768


@dataclass(frozen=True)
class Species:
    earlywood: Colour
    latewood: Colour
    ring_mm: float  # the usual distance between rings as they show on the face
    fibre: float  # contrast of the fine streaks


SPECIES = {
    "spruce": Species((226, 196, 142), (188, 142, 88), ring_mm=17, fibre=0.035),
    "pine": Species((224, 182, 124), (170, 112, 62), ring_mm=24, fibre=0.04),
    "birch": Species((232, 212, 174), (208, 180, 136), ring_mm=30, fibre=0.025),
    "oak": Species((186, 148, 102), (146, 108, 68), ring_mm=13, fibre=0.07),
    "walnut": Species((112, 78, 54), (78, 52, 36), ring_mm=20, fibre=0.06),
}


@dataclass(frozen=True)
class Swirl:
    """Where the grain flows round a branch."""

    x_px: float
    y_px: float
    radius_px: float


def noise(rng: np.random.Generator, shape: tuple[int, ...], across_px: float, along_px: float) -> Field:
    """Smooth noise of about unit spread, with features of the given size."""
    height, width = shape[:2]
    cells = rng.standard_normal((int(height / along_px) + 3, int(width / across_px) + 3), np.float32)
    return np.asarray(cv2.resize(cells, (width, height), interpolation=cv2.INTER_CUBIC), np.float32)


def clear_wood(
    rng: np.random.Generator, shape: tuple[int, int], species: Species, swirls: list[Swirl], mm_per_px: float
) -> NDArray[np.uint8]:
    """An RGB picture of wood with no defect."""
    height, width = shape
    coarse, px = (height // _COARSE + 1, width // _COARSE + 1), 1 / (mm_per_px * _COARSE)

    # The knife cuts almost parallel to the growth rings, so small bumps in the log become wide, wandering bands.
    rings = np.arange(coarse[1], dtype=np.float32) * np.float32(rng.uniform(0.3, 0.9) / (species.ring_mm * px))
    rings = rings + 55 / species.ring_mm * noise(rng, coarse, 110 * px, 650 * px)
    rings += 0.22 * noise(rng, coarse, 22 * px, 120 * px) + 0.045 * noise(rng, coarse, 4 * px, 30 * px)
    rows, columns = np.ogrid[: coarse[0], : coarse[1]]
    for swirl in swirls:
        reach = 2.2 * swirl.radius_px / _COARSE
        across = np.exp(-(((columns - swirl.x_px / _COARSE) / reach) ** 2)).astype(np.float32)
        along = np.exp(-(((rows - swirl.y_px / _COARSE) / (2.4 * reach)) ** 2)).astype(np.float32)
        rings += 1.6 * along * across
    weight = np.clip(0.8 + 0.22 * noise(rng, coarse, 70 * px, 400 * px), 0.3, 1.1)
    heartwood = 0.13 * noise(rng, coarse, 190 * px, 1500 * px) + 0.04 * noise(rng, coarse, 12 * px, 400 * px)

    def full(field: Field) -> Field:
        return np.asarray(cv2.resize(field, (width, height)), np.float32)

    fibres = _fibres(rng, shape, mm_per_px)
    phase = ((full(rings) + 0.022 * fibres) * 256).astype(np.int32).astype(np.uint8)  # wraps once a ring
    contrast = 1 - species.latewood[1] / species.earlywood[1]
    darkness = cv2.LUT(phase, _ring_profile()) * full(weight) + full(heartwood) + species.fibre / contrast * fibres

    early, late = np.array(species.earlywood), np.array(species.latewood)
    palette = early + np.linspace(-1, 2, 256)[:, None, None] * (late - early)
    shade = np.clip((darkness + 1) * 85, 0, 255).astype(np.uint8)
    return np.asarray(cv2.applyColorMap(shade, palette.clip(0, 255).astype(np.uint8)), np.uint8)


def _ring_profile() -> Field:
    """Earlywood darkens slowly into latewood, which ends sharply at the next spring."""
    year = np.linspace(0, 1, 256, dtype=np.float32)
    return np.minimum((year / 0.88) ** 3, (1 - year) / 0.12).astype(np.float32)


def _fibres(rng: np.random.Generator, shape: tuple[int, int], mm_per_px: float) -> Field:
    top, left = (int(start) for start in rng.integers(_FIBRE_TILE_PX, size=2))
    tiled = cv2.copyMakeBorder(_fibre_tile(mm_per_px), top, shape[0], left, shape[1], cv2.BORDER_WRAP)
    return np.asarray(tiled[: shape[0], : shape[1]], np.float32)


@cache
def _fibre_tile(mm_per_px: float) -> Field:
    """Streaks, pores and the knife's cross marks. Filtering in frequency makes the tile wrap without a seam."""
    rng, size = np.random.default_rng(0), _FIBRE_TILE_PX
    along, across = np.fft.fftfreq(size, mm_per_px)[:, None], np.fft.rfftfreq(size, mm_per_px)
    tile = np.zeros((size, size))
    for across_mm, along_mm, share in (1.2, 45, 0.65), (0.8, 5, 0.55), (4, 90, 0.35), (14, 1.5, 0.18):
        band = np.exp(-((across * across_mm) ** 2) * 2 - (along * along_mm) ** 2 * 2)
        layer = np.fft.irfft2(np.fft.rfft2(rng.standard_normal((size, size))) * band)
        tile += share * layer / layer.std()
    return tile.astype(np.float32)
