"""Data sets. Labels stay in memory; pictures are read as they are needed, so a set may be larger than memory."""

import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from configs import UserError
from models.data.formats import Item, find_items
from models.data.pictures import read_rgb
from models.detection.preprocessing import DetectorInput
from models.detection.region import Region, components
from models.detection.tone import reference_colour

Prepare = Callable[[NDArray[np.uint8]], DetectorInput]

BACKGROUND = "background"
_PIXELS: LRUCache[object, NDArray[np.uint8]] = LRUCache(3 * 10**9, getsizeof=lambda array: array.nbytes)
# What the labelling tools add to a name, and what marks a tile: _tile3, _r1_c2, _512_1024.
_NOT_THE_SHEET = re.compile(
    r"^[0-9a-f]{8}-|_[a-z]+\.rf\.\w+$|[_-](tile|crop|part)[_-]?[\d_-]+|[_-][rxy]?\d{1,4}[_-][cxy]?\d{1,4}(?=$|_[a-z]+\.rf)"
)


@dataclass(frozen=True)
class Label:
    kind: int  # an index into the data set's classes
    region: Region


@dataclass(frozen=True, eq=False)
class Sample:
    """Its grain runs down."""

    name: str
    split: str
    shape: tuple[int, ...]
    labels: list[Label]
    checksum: int  # of the pixels
    read: Callable[[], NDArray[np.uint8]]
    colour: NDArray[np.float32]  # of its wood

    @classmethod
    def of(
        cls,
        name: str,
        picture: NDArray[np.uint8],
        mask: NDArray[np.uint8],
        split: str = "train",
        read: Callable[[], NDArray[np.uint8]] | None = None,
        colour: NDArray[np.float32] | None = None,
    ) -> "Sample":
        labels = [Label(int(kind), region) for kind in np.unique(mask[mask > 0]) for region in components(mask == kind)]
        colour = reference_colour(picture) if colour is None else colour
        sample = cls(name, split, mask.shape, labels, zlib.crc32(picture.tobytes()), read or (lambda: picture), colour)
        _PIXELS[sample, "picture"] = picture
        return sample

    @property
    @cached(_PIXELS, key=lambda sample: (sample, "picture"))
    def picture(self) -> NDArray[np.uint8]:
        return self.read()

    @property
    @cached(_PIXELS, key=lambda sample: (sample, "mask"))
    def mask(self) -> NDArray[np.uint8]:
        mask = np.zeros(self.shape, np.uint8)
        for label in self.labels:
            mask[label.region.box.slices][label.region.pixels] = label.kind
        return mask

    @property
    def area_px(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def sheet(self) -> str:
        return _NOT_THE_SHEET.sub("", Path(self.name).stem)


@dataclass(frozen=True)
class Dataset:
    classes: list[str]  # the first is the background
    samples: list[Sample]
    faults: list[str] = field(default_factory=list)  # files left out
    doubts: list[str] = field(default_factory=list)

    def fingerprint(self) -> dict[str, int]:
        """Enough to tell one set of pictures and labels from another."""
        facts = [
            (sample.checksum, [(label.kind, label.region.box) for label in sample.labels]) for sample in self.samples
        ]
        return {
            "pictures": len(self.samples),
            "labels": sum(len(labels) for _, labels in facts),
            "crc32": zlib.crc32(repr(facts).encode()),
        }

    def part(self, split: str) -> "Dataset":
        return Dataset(self.classes, [sample for sample in self.samples if sample.split == split])

    def for_testing(self) -> "Dataset":
        """The test split, or all of it if it has none."""
        return self.part("test") if self.part("test").samples else self

    def for_training(self) -> tuple["Dataset", "Dataset"]:
        """Training and validation. With no split given, one sheet in seven is held out, with all of its tiles."""
        train, val = self.part("train"), self.part("val")
        sheets = sorted({sample.sheet for sample in train.samples}, key=lambda sheet: zlib.crc32(sheet.encode()))
        held = set() if val.samples else set(sheets[: len(sheets) // 7])
        kept = [sample for sample in train.samples if sample.sheet not in held]
        return Dataset(self.classes, kept), Dataset(
            self.classes, val.samples or [s for s in train.samples if s.sheet in held]
        )


def class_name(given: str) -> str:
    return re.sub(r"[\s-]+", "_", given.strip().lower())


def load_readable(
    folders: Sequence[Path],
    classes: Sequence[str] = (BACKGROUND,),
    renames: Mapping[str, str] | None = None,
    prepare: Prepare = DetectorInput.of_whole,
) -> Dataset:
    """Joins the folders by class name, after `classes`. Bad files are named and left out."""
    data, unused = (
        Dataset(list(classes), []),
        {class_name(old): class_name(new) for old, new in (renames or {}).items()},
    )
    mapping = dict(unused)
    for folder in folders:
        for item in find_items(folder):
            own = [mapping.get(name, name) for name in map(class_name, item.classes[1:])]
            if "" in own or "none" in own:
                raise UserError(f"{folder}: a class has no name")
            unused = {old: new for old, new in unused.items() if old not in map(class_name, item.classes)}
            data.classes.extend(name for name in dict.fromkeys(own) if name not in data.classes)
            doubts: list[str] = []
            try:
                data.samples.append(
                    _sample(item, np.array([0, *map(data.classes.index, own)], np.uint8), prepare, doubts)
                )
            except (UserError, OSError) as error:
                data.faults.append(str(error) if str(item.picture) in str(error) else f"{item.picture}: {error}")
            data.doubts.extend(f"{item.picture}: {doubt}" for doubt in set(doubts))
    if unused:
        raise UserError(f"the data has no class named '{next(iter(unused))}' to rename")
    return data


def load(
    folders: Sequence[Path],
    classes: Sequence[str] = (BACKGROUND,),
    renames: Mapping[str, str] | None = None,
    prepare: Prepare = DetectorInput.of_whole,
) -> Dataset:
    """As `load_readable`, but a bad file is an error."""
    if (data := load_readable(folders, classes, renames, prepare)).faults:
        raise UserError(f"{data.faults[0]} ({len(data.faults)} bad in all: see `veneer dataset check`)")
    return data


def _sample(item: Item, renumber: NDArray[np.uint8], prepare: Prepare, doubts: list[str]) -> Sample:
    picture = read_rgb(item.picture)
    mask = renumber[item.draw((picture.shape[0], picture.shape[1]), doubts)]
    posed = prepare(picture)

    def read_again() -> NDArray[np.uint8]:
        return prepare(read_rgb(item.picture)).picture

    return Sample.of(item.picture.name, posed.picture, posed.posed_mask(mask), item.split, read_again, posed.colour)


def crop(
    sample: Sample, to_sample: NDArray[np.float64], size: tuple[int, int]
) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """The picture and mask under a 2 × 3 map from crop pixels to sample pixels. `size` is width and height."""
    picture = cv2.warpAffine(sample.picture, to_sample, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    mask = cv2.warpAffine(sample.mask, to_sample, size, flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)
    return np.asarray(picture, np.uint8), np.asarray(mask, np.uint8)
