"""Picture files."""

import warnings
from collections.abc import Iterable
from itertools import count
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from configs import UserError

SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp"}
MOST_PIXELS = 64_000_000

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # a bad file gets one message, from here


def find_pictures(paths: Iterable[Path]) -> list[Path]:
    """The files given, and the pictures directly inside the folders given."""
    found = []
    for path in paths:
        if path.is_dir():
            inside = [file for file in sorted(path.iterdir()) if _is_picture(file)]
            if not inside:
                raise UserError(f"{path} holds no pictures (PNG, JPEG, TIFF or BMP)")
            found += inside
        elif path.exists():
            found.append(path)
        else:
            raise UserError(f"{path} does not exist")
    return found


def _is_picture(file: Path) -> bool:
    return file.suffix.lower() in SUFFIXES and not file.name.startswith(".")


def decode(path: Path, flags: int) -> NDArray[np.generic]:
    _header(path)
    picture = cv2.imdecode(np.fromfile(path, np.uint8), flags)
    if picture is None:
        raise UserError(f"{path} is not a readable picture")
    return picture


def _header(path: Path) -> int:
    """Refuses a picture that is too large before any of it is decoded. Returns its EXIF orientation."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as file:
            fits = file.width * file.height <= MOST_PIXELS
            # OpenCV turns a TIFF itself, and Pillow decodes a whole PNG to look for the tag.
            orientation = Image.Image.getexif(file).get(ExifTags.Base.Orientation, 1) if file.format != "TIFF" else 1
    except Image.DecompressionBombError:
        fits = False
    except UnidentifiedImageError:
        raise UserError(f"{path} is not a readable picture") from None
    if not fits:
        raise UserError(f"{path} has more than {MOST_PIXELS // 10**6} million pixels")
    return int(orientation)


def read_rgb(path: Path) -> NDArray[np.uint8]:
    """8-bit RGB, upright, without alpha."""
    picture = decode(path, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if picture.dtype not in (np.uint8, np.uint16):
        raise UserError(f"{path} holds {picture.dtype} values: save it with 8 or 16 bits")
    narrow = picture if picture.dtype == np.uint8 else cv2.convertScaleAbs(picture, alpha=1 / 257)
    return np.asarray(cv2.cvtColor(narrow, cv2.COLOR_BGR2RGB), np.uint8)


def read_whole(path: Path) -> NDArray[np.generic]:
    """Upright, with its own depth and channels, in RGB order."""
    picture, turn = _swapped(decode(path, cv2.IMREAD_UNCHANGED)), _header(path)
    picture = picture.swapaxes(0, 1) if turn >= 5 else picture
    return np.ascontiguousarray(picture[:: -1 if turn in (3, 4, 7, 8) else 1, :: -1 if turn in (2, 3, 6, 7) else 1])


def read_hole(path: Path) -> NDArray[np.bool_]:
    """Where a mask is not zero. What is wholly transparent is zero."""
    mask = np.atleast_3d(read_whole(path))
    if path.suffix.lower() in (".jpg", ".jpeg"):  # its ringing is not zero either
        return np.asarray(mask.max(2) > mask.max() // 2)
    if mask.shape[2] < 4:
        return np.asarray(mask.any(2))
    painted, opaque = mask[..., :3].any(2), mask[..., 3] > 0
    return np.asarray(opaque if not painted.any() and not opaque.all() else painted & opaque)


def _swapped(picture: NDArray[np.generic]) -> NDArray[np.generic]:
    if picture.ndim == 2:
        return picture
    return cv2.cvtColor(picture, cv2.COLOR_RGB2BGR if picture.shape[2] == 3 else cv2.COLOR_RGBA2BGRA)


def as_floats(picture: NDArray[np.uint8]) -> NDArray[np.float32]:
    """From 0 to 1."""
    return np.multiply(picture, 1 / 255, dtype=np.float32)


def encode_png(picture: NDArray[np.generic]) -> bytes:
    """From RGB, RGBA or one channel."""
    return cv2.imencode(".png", _swapped(picture))[1].tobytes()


def encode_jpeg(picture: NDArray[np.uint8], quality: int = 90) -> bytes:
    return cv2.imencode(".jpg", _swapped(picture), [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def output_stems(files: list[Path]) -> list[str]:
    """Each file's stem. Where stems clash, later files get a number."""
    taken, stems = {file.stem.casefold() for file in files}, list[str]()
    seen: set[str] = set()
    for file in files:
        stem = file.stem
        if stem.casefold() in seen:
            stem = next(name for number in count(2) if (name := f"{file.stem}-{number}").casefold() not in taken)
        seen.add(stem.casefold())
        taken.add(stem.casefold())
        stems.append(stem)
    return stems
