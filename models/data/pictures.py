"""Picture files."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from configs import UserError

SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp"}
MOST_PIXELS = 64_000_000
# What makes a picture upright, for each EXIF orientation.
_TRANSPOSED = 5, 6, 7, 8
_FLIPPED_UP_DOWN = 3, 4, 7, 8
_FLIPPED_LEFT_RIGHT = 2, 3, 6, 7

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
    """As OpenCV reads it with these flags, in BGR order."""
    with _opened(path):
        picture = cv2.imdecode(np.fromfile(path, np.uint8), flags)
    if picture is None:
        raise UserError(f"{path} is not a readable picture")
    return picture


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    """Refuses a picture that is too large before any of it is decoded, and names one that turns out damaged."""
    with path.open("rb") as stream, warnings.catch_warnings(action="ignore"):
        try:
            with Image.open(stream) as file:
                if file.width * file.height > MOST_PIXELS:
                    raise Image.DecompressionBombError
                yield file
        except Image.DecompressionBombError:
            raise UserError(f"{path} has more than {MOST_PIXELS // 10**6} million pixels") from None
        except (OSError, ValueError, SyntaxError, cv2.error):  # Pillow raises the first three, by format and fault
            raise UserError(f"{path} is not a readable picture") from None


def _orientation(path: Path) -> int:
    """The EXIF orientation that is still to be applied to what OpenCV reads unchanged."""
    with _opened(path) as file:
        if file.format == "TIFF":  # OpenCV turns these itself
            return 1
        # The base class's method, since a PNG's own decodes the whole picture to look for the tag.
        return int(Image.Image.getexif(file).get(ExifTags.Base.Orientation, 1))


def read_rgb(path: Path) -> NDArray[np.uint8]:
    """8-bit RGB, upright, without alpha."""
    picture = decode(path, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if picture.dtype not in (np.uint8, np.uint16):
        raise UserError(f"{path} holds {picture.dtype} values: save it with 8 or 16 bits")
    if picture.dtype == np.uint16:
        picture = to_8_bits(picture)
    return np.asarray(cv2.cvtColor(picture, cv2.COLOR_BGR2RGB), np.uint8)


def to_8_bits(deep: NDArray[np.generic]) -> NDArray[np.uint8]:
    """From 16 bits. A camera's 12 come unscaled in the low ones, where any other picture would be black."""
    white = 4095 if deep.max() <= 4095 else 65535
    return cv2.convertScaleAbs(deep, alpha=255 / white)


def read_whole(path: Path) -> NDArray[np.generic]:
    """Upright, with its own depth and channels, in RGB order."""
    picture = _swap_red_and_blue(decode(path, cv2.IMREAD_UNCHANGED))
    orientation = _orientation(path)
    if orientation in _TRANSPOSED:
        picture = picture.swapaxes(0, 1)
    if orientation in _FLIPPED_UP_DOWN:
        picture = picture[::-1]
    if orientation in _FLIPPED_LEFT_RIGHT:
        picture = picture[:, ::-1]
    return np.ascontiguousarray(picture)


def read_indices(path: Path) -> NDArray[np.integer]:
    """(H, W) grey levels, or a palette's indices, where OpenCV would give the palette's colours."""
    with _opened(path) as file:
        return np.asarray(file if file.mode in ("P", "I;16") else file.convert("L"))


def read_hole(path: Path) -> NDArray[np.bool_]:
    """Where a mask is not zero. What is wholly transparent is zero."""
    mask = np.atleast_3d(read_whole(path))
    if path.suffix.lower() in (".jpg", ".jpeg"):  # its ringing is not zero either
        return np.asarray(mask.max(2) > mask.max() // 2)
    if mask.shape[2] < 4:
        return np.asarray(mask.any(2))
    painted = mask[..., :3].any(2)
    opaque = mask[..., 3] > 0
    drawn_in_alpha_alone = not painted.any() and not opaque.all()
    return np.asarray(opaque if drawn_in_alpha_alone else painted & opaque)


def _swap_red_and_blue(picture: NDArray[np.generic]) -> NDArray[np.generic]:
    if picture.ndim == 2:
        return picture
    return cv2.cvtColor(picture, cv2.COLOR_RGB2BGR if picture.shape[2] == 3 else cv2.COLOR_RGBA2BGRA)


def as_floats(picture: NDArray[np.uint8]) -> NDArray[np.float32]:
    """From 0 to 1."""
    return np.multiply(picture, 1 / 255, dtype=np.float32)


def encode_png(picture: NDArray[np.generic]) -> bytes:
    """From RGB, RGBA or one channel."""
    return cv2.imencode(".png", _swap_red_and_blue(picture))[1].tobytes()


def encode_jpeg(picture: NDArray[np.uint8], quality: int = 90) -> bytes:
    return cv2.imencode(".jpg", _swap_red_and_blue(picture), [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def output_stems(files: list[Path]) -> list[str]:
    """Each file's stem. Where stems clash, later files get a number."""
    taken = {file.stem.casefold() for file in files}
    seen: set[str] = set()
    stems = []
    for file in files:
        stem = file.stem
        if stem.casefold() in seen:
            numbered = (f"{file.stem}-{number}" for number in count(2))
            stem = next(name for name in numbered if name.casefold() not in taken)
        seen.add(stem.casefold())
        taken.add(stem.casefold())
        stems.append(stem)
    return stems
