"""The figure of clear peeled veneer, with the grain running down the picture."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

Colour = tuple[int, int, int]
Field = NDArray[np.float32]  # a value for each pixel

_COARSE = 4  # The ring field is smooth, so it is built at a quarter of the size.
_FIBRE_TILE_PX = 768
# Each layer of the fine texture: its size across and along the grain in mm, and its strength.
_FIBRE_LAYERS = (1.2, 45, 0.65), (0.8, 5, 0.55), (4, 90, 0.35), (14, 1.5, 0.18)


@dataclass(frozen=True)
class Species:
    """How one kind of wood looks. Colours are RGB."""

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
    """An (H, W, 3) RGB picture of wood with no defect."""
    height, width = shape
    coarse = height // _COARSE + 1, width // _COARSE + 1
    cells_per_mm = 1 / (mm_per_px * _COARSE)

    def coarse_noise(across_mm: float, along_mm: float) -> Field:
        return noise(rng, coarse, across_mm * cells_per_mm, along_mm * cells_per_mm)

    def full_size(field: Field) -> Field:
        return np.asarray(cv2.resize(field, (width, height)), np.float32)

    # The knife cuts almost parallel to the growth rings, so small bumps in the log become wide, wandering bands.
    years_per_cell = np.float32(rng.uniform(0.3, 0.9) / (species.ring_mm * cells_per_mm))
    years = np.arange(coarse[1], dtype=np.float32) * years_per_cell
    years = years + 55 / species.ring_mm * coarse_noise(110, 650)
    years += 0.22 * coarse_noise(22, 120) + 0.045 * coarse_noise(4, 30)
    for swirl in swirls:
        years += _bump(swirl, coarse)
    ring_strength = np.clip(0.8 + 0.22 * coarse_noise(70, 400), 0.3, 1.1)
    heartwood = 0.13 * coarse_noise(190, 1500) + 0.04 * coarse_noise(12, 400)

    fibres = _fibres(rng, shape, mm_per_px)
    ragged_years = full_size(years) + 0.022 * fibres
    season = (ragged_years * 256).astype(np.int32).astype(np.uint8)  # wraps once a ring
    rings = cv2.LUT(season, _ring_profile()) * full_size(ring_strength)
    contrast = 1 - species.latewood[1] / species.earlywood[1]
    darkness = rings + full_size(heartwood) + species.fibre / contrast * fibres
    return _coloured(darkness, species)


def _bump(swirl: Swirl, coarse: tuple[int, int]) -> Field:
    """How many years a branch pushes the rings aside, on the coarse grid."""
    rows, columns = np.ogrid[: coarse[0], : coarse[1]]
    reach = 2.2 * swirl.radius_px / _COARSE
    across = (columns - swirl.x_px / _COARSE) / reach
    along = (rows - swirl.y_px / _COARSE) / (2.4 * reach)
    return 1.6 * np.exp(-(along**2)).astype(np.float32) * np.exp(-(across**2)).astype(np.float32)


def _coloured(darkness: Field, species: Species) -> NDArray[np.uint8]:
    """0 is earlywood and 1 is latewood. The palette runs on from -1 to 2."""
    early = np.array(species.earlywood)
    late = np.array(species.latewood)
    palette = early + np.linspace(-1, 2, 256)[:, None, None] * (late - early)
    shade = np.clip((darkness + 1) * (255 / 3), 0, 255).astype(np.uint8)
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
    rng = np.random.default_rng(0)
    size = _FIBRE_TILE_PX
    along = np.fft.fftfreq(size, mm_per_px)[:, None]
    across = np.fft.rfftfreq(size, mm_per_px)
    tile = np.zeros((size, size))
    for across_mm, along_mm, share in _FIBRE_LAYERS:
        band = np.exp(-((across * across_mm) ** 2) * 2 - (along * along_mm) ** 2 * 2)
        white = np.fft.rfft2(rng.standard_normal((size, size)))
        layer = np.fft.irfft2(white * band)
        tile += share * layer / layer.std()
    return tile.astype(np.float32)
