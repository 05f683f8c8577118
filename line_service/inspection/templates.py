"""For each patch, a 256 × 256 tile of what the wood would have looked like without the defect."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

from camera.geometry import Affine, Points, apply_affine
from line_service.domain.fitting import Appearance
from line_service.domain.plan import Defect, Plan, PlannedPatch
from models.data.pictures import as_floats
from models.inpainting.cropping import CONTEXT_PX, side_around, square_around
from models.inpainting.registry import Inpainter
from models.inpainting.tiling import TILE_PX

_LEAST_WINDOW_PX = 128
_WINDOW_STEP_PX = 64  # few sizes, so that tiles share batches
_ROUNDING_PX = 4  # by which a drawn die may exceed its size
_LEAST_KNOWN = 0.25
_HALO_MM = 2.5  # a knot darkens the wood this far out,
_HALO_SHARE = 0.4  # plus this share of its width
_SPECTRUM_PX = 128


@dataclass(frozen=True)
class Template:
    """A (256, 256, 3) tile centred on its patch, square to the sheet, and the same way round as the camera sees it."""

    picture: NDArray[np.uint8]
    mm_to_px: Affine
    plug: NDArray[np.bool_]  # the die's part of the tile
    sideways: bool  # the grain runs across the tile

    @property
    def mm_per_px(self) -> float:
        return float(1 / abs(self.mm_to_px[0, 0]))

    def appearance(self) -> Appearance:
        x, y, width, height = cv2.boundingRect(self.plug.view(np.uint8))
        box = slice(y, y + height), slice(x, x + width)
        lab = cv2.cvtColor(self.picture[box].astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
        mean, spread = cv2.meanStdDev(lab, mask=self.plug[box].astype(np.uint8))
        across_grain = lab[..., 0].mean(int(self.sideways))
        return Appearance(
            colour_lab=mean.ravel().round(1).tolist(),
            grain_contrast=round(spread[0, 0], 2),
            grain_spacing_mm=round(_mean_period_px(across_grain) * self.mm_per_px, 1),
        )


class _Unfilled(NamedTuple):
    """Filling changes both in place."""

    tile: NDArray[np.uint8]
    unknown: NDArray[np.bool_]


def make_templates(
    plan: Plan, picture: NDArray[np.uint8], inpainter: Inpainter, padder: Inpainter
) -> dict[int, Template]:
    """By patch id. `padder` fills what is not wood in the tile's outskirts."""
    if not plan.patches:
        return {}
    mm_to_px = np.array(plan.geometry.mm_to_px)
    hidden = [*map(_with_halo, plan.defects), *(np.array(patch.outline_mm) for patch in plan.patches)]
    bounds = np.array([[*points.min(0), *points.max(0)] for points in hidden])
    wood = shapely.get_coordinates(shapely.Polygon(plan.geometry.outline_mm).buffer(-2, 1))

    templates = {}
    batches: dict[int, list[_Unfilled]] = defaultdict(list)  # by the side of the window that is inpainted
    for patch in plan.patches:
        mm_to_tile = _placement(patch, mm_to_px)
        reach_mm = TILE_PX / 2 / abs(mm_to_tile[0, 0])
        centre_mm = np.array(patch.centre_mm)
        in_tile = ((bounds[:, :2] < centre_mm + reach_mm) & (bounds[:, 2:] > centre_mm - reach_mm)).all(1)
        unknown = drawn((hidden[index] for index in np.flatnonzero(in_tile)), mm_to_tile) | ~drawn([wood], mm_to_tile)
        if unknown.all():
            continue
        tile = cut_tile(picture, mm_to_px, mm_to_tile)
        plug = drawn([patch.outline_mm], mm_to_tile)
        templates[patch.id] = Template(tile, mm_to_tile, plug, sideways=plan.geometry.grain == "across")
        batches[_window_px(plug, unknown)].append(_Unfilled(tile, unknown))

    for side_px, batch in batches.items():
        _fill(inpainter, batch, side_px)
        if outskirts := [each for each in batch if each.unknown.any()]:
            _fill(padder, outskirts, TILE_PX)
    return templates


def cut_tile(picture: NDArray[np.uint8], mm_to_px: ArrayLike, mm_to_tile: Affine) -> NDArray[np.uint8]:
    to_picture = np.array(mm_to_px) @ np.linalg.inv(mm_to_tile)
    return cv2.warpAffine(picture, to_picture[:2], (TILE_PX, TILE_PX), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def drawn(outlines_mm: Iterable[ArrayLike], mm_to_tile: Affine) -> NDArray[np.bool_]:
    """The outlines, filled, on a mask the size of a tile."""
    canvas = np.zeros((TILE_PX, TILE_PX), np.uint8)
    for outline in outlines_mm:
        if np.size(outline):
            sixteenths = (16 * apply_affine(mm_to_tile, outline)).round().astype(np.int32)
            cv2.fillPoly(canvas, [sixteenths], (1,), shift=4)
    return canvas.view(bool)


def _with_halo(defect: Defect) -> Points:
    hull = shapely.linestrings(defect.outline_mm).convex_hull
    return shapely.get_coordinates(hull.buffer(_HALO_MM + _HALO_SHARE * defect.width_mm, 4))


def _placement(patch: PlannedPatch, mm_to_px: Affine) -> Affine:
    """At the picture's own scale, unless the die would then leave too little context."""
    reach_mm = np.abs(np.subtract(patch.outline_mm, patch.centre_mm)).max()
    determinant = np.linalg.det(mm_to_px)  # negative if the sheet's frame is mirrored
    px_per_mm = min(abs(determinant) ** 0.5, (TILE_PX / 2 - CONTEXT_PX) / reach_mm)
    scale = px_per_mm * np.array([np.sign(determinant), 1])
    offset = (TILE_PX - 1) / 2 - scale * patch.centre_mm
    return np.vstack([np.column_stack([np.diag(scale), offset]), [0, 0, 1]])


def _middle(side_px: int) -> tuple[slice, slice]:
    return square_around((TILE_PX / 2, TILE_PX / 2), side_px, (TILE_PX, TILE_PX))


def _window_px(plug: NDArray[np.bool_], unknown: NDArray[np.bool_]) -> int:
    """The side of the smallest middle of the tile that gives the die its context, and that shows enough wood."""
    x, y, width, height = cv2.boundingRect(plug.view(np.uint8))
    reach_px = np.abs(np.array([x, y, x + width, y + height]) - TILE_PX / 2).max()
    least_px = max(side_around(2 * reach_px - _ROUNDING_PX, _WINDOW_STEP_PX), _LEAST_WINDOW_PX)
    sides = range(least_px, TILE_PX, _WINDOW_STEP_PX)
    return next((side for side in sides if unknown[_middle(side)].mean() < 1 - _LEAST_KNOWN), TILE_PX)


def _fill(inpainter: Inpainter, batch: list[_Unfilled], side_px: int) -> None:
    """Fills the middle of each tile, and marks it known."""
    middle = _middle(side_px)
    tiles = np.stack([each.tile[middle] for each in batch])
    holes = np.stack([each.unknown[middle] for each in batch])
    for each, filled in zip(batch, inpainter.fill(as_floats(tiles), holes), strict=True):
        each.tile[middle] = cv2.convertScaleAbs(filled, alpha=255)
        each.unknown[middle] = False


def _mean_period_px(profile: NDArray[np.float32]) -> float:
    """At the mean of the profile's frequencies, weighted by their power. The two lowest are shading, not grain."""
    power = np.abs(np.fft.rfft(profile - profile.mean(), _SPECTRUM_PX)[2:]) ** 2 + 1e-9
    frequencies = np.arange(2, _SPECTRUM_PX // 2 + 1)
    return _SPECTRUM_PX * power.sum() / (power * frequencies).sum()
