"""Fills a picture of any size, depth and number of channels through 256 × 256 tiles."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from configs import UserError
from models.inpainting.registry import Inpainter

TILE_PX = 256
_CONTEXT_PX = 48  # of a tile's rim: seen, but filled by the tile that has it further in
_LEAST_KNOWN = 0.05  # a tile with less waits until its neighbours have filled more


class _Tile(NamedTuple):
    window: tuple[slice, slice]  # what it sees of the picture
    core: tuple[slice, slice]  # what it fills of that window


def inpaint(inpainter: Inpainter, picture: NDArray[np.generic], hole: NDArray[np.bool_]) -> NDArray[np.generic]:
    """`picture` is (H, W) or (H, W, channels), in RGB order, of 8 or 16 bits. Alpha is left as it is."""
    _check(picture, hole)
    result = picture.copy()
    planes = result.reshape(*hole.shape, -1)
    colour = planes[..., :3] if planes.shape[2] >= 3 else planes[..., :1]  # a view of the result, without alpha
    waiting = hole.copy()
    tiles = [
        _Tile((rows, columns), (core_rows, core_columns))
        for rows, core_rows in _spans(hole.shape[0])
        for columns, core_columns in _spans(hole.shape[1])
    ]
    # Each tile continues what the tiles before it filled, which is why there are no seams.
    while True:
        tiles = [tile for tile in tiles if waiting[tile.window][tile.core].any()]
        if not tiles:
            return result
        tiles.sort(key=lambda tile: cv2.countNonZero(waiting[tile.window].view(np.uint8)))
        for tile in tiles:
            knows_enough = waiting[tile.window].mean() <= 1 - _LEAST_KNOWN
            if knows_enough or tile is tiles[0]:  # the best goes in any case, so that every round gains something
                _fill_core(inpainter, colour[tile.window], waiting[tile.window], tile.core)


def _check(picture: NDArray[np.generic], hole: NDArray[np.bool_]) -> None:
    if hole.shape != picture.shape[:2]:
        mask_size, picture_size = (f"{part.shape[1]} × {part.shape[0]}" for part in (hole, picture))
        raise UserError(f"the mask is {mask_size} px, but its picture is {picture_size}")
    if hole.all():
        raise UserError("the mask covers the whole picture, which leaves nothing to fill it from")
    if picture.dtype not in (np.uint8, np.uint16):
        raise UserError(f"the picture holds {picture.dtype} values: save it with 8 or 16 bits")


def _fill_core(
    inpainter: Inpainter, colour: NDArray[np.generic], waiting: NDArray[np.bool_], core: tuple[slice, slice]
) -> None:
    """Fills the core of one window of grey or RGB in place, and marks it as no longer waiting."""
    white = np.iinfo(str(colour.dtype)).max
    rgb = np.broadcast_to(colour, (*waiting.shape, 3))
    given = rgb.astype(np.float32) / np.float32(white)
    filled = inpainter.fill(given[None], waiting[None])[0]
    if colour.shape[2] == 1:
        filled = filled.mean(2, keepdims=True)
    rounded = (filled[core] * white + 0.5).astype(colour.dtype)
    np.copyto(colour[core], rounded, where=waiting[core][..., None])
    waiting[core] = False


def _spans(length_px: int) -> list[tuple[slice, slice]]:
    """Along one axis: each tile, and the part of it that it fills."""
    if length_px <= TILE_PX:
        return [(slice(None), slice(None))]
    last = length_px - TILE_PX
    starts = [*range(0, last, TILE_PX - 2 * _CONTEXT_PX), last]
    spans = []
    for start in starts:
        core_start = 0 if start == 0 else _CONTEXT_PX
        core_end = TILE_PX if start == last else TILE_PX - _CONTEXT_PX
        spans.append((slice(start, start + TILE_PX), slice(core_start, core_end)))
    return spans
