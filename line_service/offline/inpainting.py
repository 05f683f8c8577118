"""Fills holes in pictures of wood."""

import time
from functools import lru_cache
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from configs import UserError
from line_service.inspection.cache import warm_up_inpainter
from line_service.offline.pictures import PictureLike, as_hole, as_pixels
from models.bundle import LINE_INPAINTER
from models.data.pictures import encode_png, find_pictures
from models.inpainting import tiling
from models.inpainting.registry import Inpainter, names, open_inpainter
from models.runtime import best_device


def inpaint(
    picture: PictureLike, mask: PictureLike, model: str | PathLike[str] | Inpainter | None = None
) -> NDArray[np.generic]:
    """Returns the picture, filled wherever `mask` is not zero. Its depth, its alpha and every other pixel are kept.

    Each is a path or an array. `model` is as for `veneer inpaint --model`: by default the line's, `llnet+grain`.
    """
    pixels, hole = as_pixels(picture), as_hole(mask)
    inpainter = _named(model) if isinstance(model, str | PathLike | None) else model
    return tiling.inpaint(inpainter, pixels, hole)


def _named(model: str | PathLike[str] | None) -> Inpainter:
    name = str(model or LINE_INPAINTER)
    # A user's own bundle is read afresh, since it may have been trained again.
    return _shipped(name) if name in (LINE_INPAINTER, *names()) else open_inpainter(name, best_device())


@lru_cache(4)
def _shipped(name: str) -> Inpainter:
    return open_inpainter(name, best_device())


class FileInpainter:
    """Pairs each picture with its mask, and writes the result into `out`."""

    def __init__(self, model: str | None, images: Path, masks: Path, out: Path) -> None:
        found = find_pictures([masks])
        self._only_mask = found[0] if images.is_file() and masks.is_file() else None
        pngs_last = sorted(found, key=lambda mask: mask.suffix.lower() == ".png")
        self._masks = {mask.stem: mask for mask in pngs_last}
        self._out = out
        self._inpainter = _named(model)
        warm_up_inpainter(self._inpainter)

    def __call__(self, file: Path, stem: str) -> float:
        """Returns the seconds that the fill took."""
        mask = self._only_mask or self._masks.get(file.stem)
        if not mask:
            raise UserError("no mask has its name")
        result = self._out / f"{stem}.png"
        if mask.resolve() == result.resolve():
            raise UserError(f"its result would overwrite the mask {mask}")
        pixels, hole = as_pixels(file), as_hole(mask)
        started = time.perf_counter()
        filled = inpaint(pixels, hole, self._inpainter)
        seconds = time.perf_counter() - started
        result.write_bytes(encode_png(filled))
        return seconds
