"""Pictures as a program hands them over: a path, or an array."""

from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from configs import UserError
from models.data.pictures import MOST_PIXELS, read_hole, read_rgb, read_whole, to_8_bits

PictureLike = str | PathLike[str] | ArrayLike


def path_of(picture: PictureLike) -> Path | None:
    return Path(picture) if isinstance(picture, str | PathLike) else None


def as_pixels(picture: PictureLike) -> NDArray[np.generic]:
    """With its own depth and channels."""
    path = path_of(picture)
    pixels = read_whole(path) if path else _checked(picture, "picture")
    if pixels.dtype not in (np.uint8, np.uint16):
        raise UserError(f"the picture holds {pixels.dtype} values, where uint8 or uint16 is needed")
    return pixels


def as_rgb(picture: PictureLike) -> NDArray[np.uint8]:
    """8-bit RGB. An array is copied, so its owner may go on to change it."""
    if path := path_of(picture):
        return read_rgb(path)
    pixels = np.atleast_3d(as_pixels(picture))
    colours = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., [0, 0, 0]]
    if colours.dtype == np.uint16:
        return to_8_bits(colours)
    return np.array(colours, np.uint8, order="C")


def as_hole(mask: PictureLike) -> NDArray[np.bool_]:
    """Where a mask is not zero."""
    path = path_of(mask)
    return read_hole(path) if path else np.asarray(np.atleast_3d(_checked(mask, "mask"))[..., :3].any(2))


def _checked(given: object, what: str) -> NDArray[np.generic]:
    array = np.asarray(given)
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (1, 3, 4))):
        raise UserError(
            f"the {what} has the shape {array.shape}, where (rows, columns) or (rows, columns, 3) is needed"
        )
    if array.shape[0] * array.shape[1] > MOST_PIXELS:
        raise UserError(f"the {what} has more than {MOST_PIXELS // 10**6} million pixels")
    return array
