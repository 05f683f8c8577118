"""For each patch, a 256 × 256 tile of what the wood would have looked like without the defect."""

from collections import defaultdict
from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from line_service.inspection.defects import moved
from line_service.inspection.outline import Matrix
from line_service.record import Appearance, Patch, Record
from models.data.pictures import as_floats
from models.inpainting.registry import Inpainter
from models.inpainting.tiling import TILE_PX

_CONTEXT_PX = 24  # the least that the inpainter sees on each side of a patch
_WINDOWS_PX = 128, 192, TILE_PX  # the smallest that gives that is inpainted, as time goes by area
_LEAST_KNOWN = 0.25
_HALO_MM, _HALO_SHARE = 2.5, 0.4  # a knot darkens the wood this far out, plus this share of its width


@dataclass(frozen=True)
class Template:
    picture: NDArray[np.uint8]
    mm_to_px: Matrix
    plug: NDArray[np.bool_]  # the die's part of the tile
    sideways: bool  # the grain runs across the tile

    @property
    def mm_per_px(self) -> float:
        return float(1 / abs(self.mm_to_px[0, 0]))

    def appearance(self) -> Appearance:
        x, y, width, height = cv2.boundingRect(self.plug.view(np.uint8))
        lab = cv2.cvtColor(self.picture[y : y + height, x : x + width].astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
        mean, spread = cv2.meanStdDev(lab, mask=self.plug[y : y + height, x : x + width].astype(np.uint8))
        profile = lab[..., 0].mean(int(self.sideways))
        power = np.abs(np.fft.rfft(profile - profile.mean(), 128)[2:]) ** 2 + 1e-9
        spacing_px = 128 * power.sum() / (power * np.arange(2, 65)).sum()
        colour = mean.ravel().round(1).tolist()
        return Appearance(
            colour_lab=colour,
            grain_contrast=round(spread[0, 0], 2),
            grain_spacing_mm=round(spacing_px * self.mm_per_px, 1),
        )


def make_templates(
    record: Record, picture: NDArray[np.uint8], inpainter: Inpainter, padder: Inpainter
) -> dict[int, Template]:
    """By patch id. `padder` fills what is not wood in the tile's outskirts."""
    if not record.patches:
        return {}
    halos = [
        shapely.linestrings(d.outline_mm).convex_hull.buffer(_HALO_MM + _HALO_SHARE * d.width_mm, 4)
        for d in record.defects
    ]
    hidden = [*map(shapely.get_coordinates, halos), *(np.array(patch.outline_mm) for patch in record.patches)]
    bounds = np.array([[*points.min(0), *points.max(0)] for points in hidden])
    wood = shapely.get_coordinates(shapely.Polygon(record.outline_mm).buffer(-2, 1))

    templates, batches = {}, defaultdict(list)
    for patch in record.patches:
        mm_to_tile = _placement(patch, np.array(record.mm_to_px))
        to_picture = np.array(record.mm_to_px) @ np.linalg.inv(mm_to_tile)
        tile = cv2.warpAffine(
            picture, to_picture[:2], (TILE_PX, TILE_PX), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        )
        reach_mm = TILE_PX / 2 / abs(mm_to_tile[0, 0])
        near = (
            (bounds[:, :2] < np.add(patch.centre_mm, reach_mm))
            & (bounds[:, 2:] > np.subtract(patch.centre_mm, reach_mm))
        ).all(1)
        unknown = drawn([hidden[index] for index in np.flatnonzero(near)], mm_to_tile) | ~drawn([wood], mm_to_tile)
        if unknown.all():
            continue
        template = Template(
            np.asarray(tile, np.uint8), mm_to_tile, drawn([patch.outline_mm], mm_to_tile), record.grain == "across"
        )
        templates[patch.id] = template
        batches[_window_px(template.plug, unknown)].append((template.picture, unknown))

    for side, batch in batches.items():
        _fill(inpainter, batch, side)
        if outskirts := [(tile, unknown) for tile, unknown in batch if unknown.any()]:
            _fill(padder, outskirts, TILE_PX)
    return templates


def drawn(
    outlines_mm: list[NDArray[np.float64]] | list[list[tuple[float, float]]], mm_to_tile: Matrix
) -> NDArray[np.bool_]:
    canvas = np.zeros((TILE_PX, TILE_PX), np.uint8)
    for outline in outlines_mm:
        if len(outline):
            cv2.fillPoly(canvas, [(16 * moved(mm_to_tile, outline)).round().astype(np.int32)], (1,), shift=4)
    return canvas.view(bool)


def _placement(patch: Patch, mm_to_px: Matrix) -> Matrix:
    """Centred on the patch, square to the sheet, and the same way round as the camera sees it."""
    reach_mm = np.abs(np.subtract(patch.outline_mm, patch.centre_mm)).max()
    mirror = np.linalg.det(mm_to_px)
    scale = min(abs(mirror) ** 0.5, (TILE_PX / 2 - _CONTEXT_PX) / reach_mm) * np.array([np.sign(mirror), 1])
    return np.vstack([np.column_stack([np.diag(scale), (TILE_PX - 1) / 2 - scale * patch.centre_mm]), [0, 0, 1]])


def _middle(side_px: int) -> tuple[slice, slice]:
    span = slice((TILE_PX - side_px) // 2, (TILE_PX + side_px) // 2)
    return span, span


def _window_px(plug: NDArray[np.bool_], unknown: NDArray[np.bool_]) -> int:
    for side in _WINDOWS_PX:
        if (
            plug[_middle(side - 2 * _CONTEXT_PX + 4)].sum() == plug.sum()
            and unknown[_middle(side)].mean() < 1 - _LEAST_KNOWN
        ):
            return side
    return TILE_PX


def _fill(inpainter: Inpainter, batch: list[tuple[NDArray[np.uint8], NDArray[np.bool_]]], side_px: int) -> None:
    """Fills the middle of each tile in place, and marks it known."""
    middle = _middle(side_px)
    tiles, holes = np.stack([tile[middle] for tile, _ in batch]), np.stack([hole[middle] for _, hole in batch])
    for (tile, unknown), filled in zip(batch, inpainter.fill(as_floats(tiles), holes), strict=True):
        tile[middle], unknown[middle] = cv2.convertScaleAbs(filled, alpha=255), False
