"""Data sets: folders of `images/`, `masks/` and `classes.txt`, or plain folders of good wood."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from models.data.pictures import find_pictures, read_rgb
from models.detection.region import Region, components
from models.detection.tone import wood_colour

BACKGROUND = "background"


@dataclass(frozen=True)
class Label:
    kind: int  # an index into the data set's classes
    region: Region


@dataclass(frozen=True)
class Sample:
    name: str
    picture: NDArray[np.uint8]  # RGB
    mask: NDArray[np.uint8]  # indices into the data set's classes

    @cached_property
    def area_px(self) -> int:
        return self.mask.size

    @cached_property
    def colour(self) -> NDArray[np.float32]:
        return wood_colour(self.picture)

    @cached_property
    def labels(self) -> list[Label]:
        kinds = np.unique(self.mask[self.mask > 0])
        return [Label(int(kind), region) for kind in kinds for region in components(self.mask == kind)]


@dataclass(frozen=True)
class Dataset:
    classes: list[str]  # the first is the background
    samples: list[Sample]

    def fingerprint(self) -> dict[str, int]:
        """Enough to tell one set of pictures and labels from another."""
        checksum = 0
        for sample in self.samples:
            checksum = zlib.crc32(sample.picture[::8, ::8].tobytes(), zlib.crc32(sample.mask.tobytes(), checksum))
        return {"pictures": len(self.samples), "crc32": checksum}


def load(folders: Sequence[Path], classes: Sequence[str] = (BACKGROUND,)) -> Dataset:
    """Joins the folders by class name. Names that are not in `classes` are added after them."""
    names, samples = list(classes), []
    for folder in folders:
        if (folder / "masks").is_dir():
            own = _read_classes(folder / "classes.txt")[1:]
            names += [name for name in dict.fromkeys(own) if name not in names]
            renumber = np.array([0] + [names.index(name) for name in own], np.uint8)
            samples += [_labelled(path, folder, renumber) for path in find_pictures([folder / "images"])]
        else:
            for path in find_pictures([folder / "images" if (folder / "images").is_dir() else folder]):
                picture = read_rgb(path)
                samples.append(Sample(path.name, picture, np.zeros(picture.shape[:2], np.uint8)))
    return Dataset(names, samples)


def _read_classes(path: Path) -> list[str]:
    names = [line.strip() for line in path.read_text("utf-8-sig").rstrip().splitlines()]
    if "" in names:
        raise ValueError(f"{path}: line {names.index('') + 1} is empty, but each line names the mask value it counts to")
    return names


def _labelled(path: Path, folder: Path, renumber: NDArray[np.uint8]) -> Sample:
    mask_path = folder / "masks" / f"{path.stem}.png"
    picture = read_rgb(path)
    with Image.open(mask_path) as file:  # Pillow keeps a palette's indices, where OpenCV gives its colours
        mask = np.asarray(file if file.mode in ("P", "I;16") else file.convert("L"))
    if mask.shape != picture.shape[:2]:
        raise ValueError(f"{mask_path} is not the size of its picture")
    if mask.max() >= len(renumber):
        raise ValueError(f"{mask_path} holds the value {mask.max()}, but classes.txt ends at {len(renumber) - 1}")
    return Sample(path.name, picture, renumber[mask])


def crop(sample: Sample, to_sample: NDArray[np.float64], size: tuple[int, int]) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """The picture and mask under a 2 × 3 map from crop pixels to sample pixels. `size` is width and height."""
    picture = cv2.warpAffine(sample.picture, to_sample, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    mask = cv2.warpAffine(sample.mask, to_sample, size, flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)
    return np.asarray(picture, np.uint8), np.asarray(mask, np.uint8)
