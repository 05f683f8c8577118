"""Fills a picture of any size, depth and number of channels through 256 × 256 tiles."""

import cv2
import numpy as np
from numpy.typing import NDArray

from configs import UserError
from models.inpainting.registry import Inpainter

TILE_PX = 256
_CONTEXT_PX = 48  # of a tile's rim: seen, but filled by the tile that has it further in
_LEAST_KNOWN = 0.05  # a tile with less waits until its neighbours have filled more


def inpaint(inpainter: Inpainter, picture: NDArray[np.generic], hole: NDArray[np.bool_]) -> NDArray[np.generic]:
    """`picture` is (H, W) or (H, W, channels), in RGB order, of 8 or 16 bits. Alpha is left as it is."""
    if hole.shape != picture.shape[:2]:
        sizes = [f"{part.shape[1]} × {part.shape[0]}" for part in (hole, picture)]
        raise UserError(f"the mask is {sizes[0]} px, but its picture is {sizes[1]}")
    if hole.all():
        raise UserError("the mask covers the whole picture, which leaves nothing to fill it from")
    if picture.dtype not in (np.uint8, np.uint16):
        raise UserError(f"the picture holds {picture.dtype} values: save it with 8 or 16 bits")
    result, waiting = picture.copy(), hole.copy()
    planes = result.reshape(*hole.shape, -1)
    colour, top = planes[..., : 3 if planes.shape[2] >= 3 else 1], np.iinfo(str(picture.dtype)).max
    tiles = [
        ((rows, columns), (core_rows, core_columns))
        for rows, core_rows in _spans(hole.shape[0])
        for columns, core_columns in _spans(hole.shape[1])
    ]
    # Each tile continues what the tiles before it filled, which is why there are no seams.
    while tiles := [(window, core) for window, core in tiles if waiting[window][core].any()]:
        tiles.sort(key=lambda tile: cv2.countNonZero(waiting[tile[0]].view(np.uint8)))
        for turn, (window, core) in enumerate(tiles):
            if turn and waiting[window].mean() > 1 - _LEAST_KNOWN:
                continue
            given = np.broadcast_to(colour[window], (*waiting[window].shape, 3)).astype(np.float32) / np.float32(top)
            filled = inpainter.fill(given[None], waiting[window][None])[0]
            filled = filled if colour.shape[2] == 3 else filled.mean(2, keepdims=True)
            np.copyto(
                colour[window][core],
                (filled[core] * top + 0.5).astype(picture.dtype),
                where=waiting[window][core][..., None],
            )
            waiting[window][core] = False
    return result


def _spans(length_px: int) -> list[tuple[slice, slice]]:
    """Along one axis: each tile, and the part of it that it fills."""
    if length_px <= TILE_PX:
        return [(slice(None), slice(None))]
    last = length_px - TILE_PX
    starts = [*range(0, last, TILE_PX - 2 * _CONTEXT_PX), last]
    return [
        (slice(at, at + TILE_PX), slice(_CONTEXT_PX * (at > 0), TILE_PX - _CONTEXT_PX * (at < last))) for at in starts
    ]
