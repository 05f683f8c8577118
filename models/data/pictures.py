"""Picture files."""

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp"}


def find_pictures(paths: Iterable[Path]) -> list[Path]:
    """The files given, and the pictures directly inside the folders given."""
    found = []
    for path in paths:
        if path.is_dir():
            inside = [file for file in sorted(path.iterdir()) if _is_picture(file)]
            if not inside:
                raise ValueError(f"{path} holds no pictures (PNG, JPEG, TIFF or BMP)")
            found += inside
        elif path.exists():
            found.append(path)
        else:
            raise ValueError(f"{path} does not exist")
    return found


def _is_picture(file: Path) -> bool:
    return file.suffix.lower() in SUFFIXES and not file.name.startswith(".")


def decode(path: Path, flags: int) -> NDArray[np.generic]:
    data = np.fromfile(path, np.uint8)
    picture = cv2.imdecode(data, flags) if data.size else None
    if picture is None:
        raise ValueError(f"{path} is not a readable picture")
    return picture


def read_rgb(path: Path) -> NDArray[np.uint8]:
    return np.asarray(decode(path, cv2.IMREAD_COLOR_RGB), np.uint8)


def encode_png(picture: NDArray[np.uint8]) -> bytes:
    """From RGB, or from one channel."""
    return cv2.imencode(".png", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR) if picture.ndim == 3 else picture)[1].tobytes()
