"""Data sets. Labels stay in memory; pictures are read as they are needed, so a set may be larger than memory."""

import base64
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
from models.data.formats.common import MOST_CLASSES, is_background
from models.data.pictures import read_rgb
from models.detection.preprocessing import DetectorInput
from models.detection.region import Region, components
from models.detection.tone import reference_colour

Prepare = Callable[[NDArray[np.uint8]], DetectorInput]

BACKGROUND = "background"
_CACHE_BYTES = 3 * 10**9
_PIXELS: LRUCache[object, NDArray[np.uint8]] = LRUCache(_CACHE_BYTES, getsizeof=lambda array: array.nbytes)
_HELD_OUT_ONE_IN = 7
# What the labelling tools add to a name, and what marks a tile.
_NOT_THE_SHEET = re.compile(
    r"""
    ^[0-9a-f]{8}-                                           # Label Studio: 1a2b3c4d-
    | _[a-z]+\.rf\.\w+$                                     # Roboflow: _jpg.rf.1a2b
    | [_-](tile|crop|part)[_-]?[\d_-]+                      # _tile3
    | [_-][rxy]?\d{1,4}[_-][cxy]?\d{1,4}(?=$|_[a-z]+\.rf)   # _r1_c2, _512_1024
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Label:
    """One labelled defect."""

    kind: int  # an index into the data set's classes
    region: Region


@dataclass(frozen=True, eq=False)
class Sample:
    """A picture and its labels, at the detector's scale and with its grain running down."""

    name: str
    split: str
    shape: tuple[int, ...]  # rows and columns
    labels: list[Label]
    checksum: int  # of the pixels
    read: Callable[[], NDArray[np.uint8]]  # gets the picture again, once the cache has dropped it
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
        """Each connected part of one class in the (H, W) mask is a label. With no `read`, it keeps the picture."""
        labels = []
        for kind in np.unique(mask[mask > 0]):
            labels += [Label(int(kind), region) for region in components(mask == kind)]
        if colour is None:
            colour = reference_colour(picture)
        checksum = zlib.crc32(picture.tobytes())
        sample = cls(name, split, mask.shape, labels, checksum, read or (lambda: picture), colour)
        _PIXELS[sample, "picture"] = picture
        return sample

    @property
    @cached(_PIXELS, key=lambda sample: (sample, "picture"))
    def picture(self) -> NDArray[np.uint8]:
        """(H, W, 3) RGB."""
        return self.read()

    @property
    @cached(_PIXELS, key=lambda sample: (sample, "mask"))
    def mask(self) -> NDArray[np.uint8]:
        """(H, W) class indices."""
        mask = np.zeros(self.shape, np.uint8)
        for label in self.labels:
            mask[label.region.box.slices][label.region.pixels] = label.kind
        return mask

    @property
    def area_px(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def sheet(self) -> str:
        """A name that all tiles of one sheet share."""
        return _NOT_THE_SHEET.sub("", Path(self.name).stem)


@dataclass(frozen=True)
class Dataset:
    """Samples, and the names of the classes that their labels index."""

    classes: list[str]  # the first is the background
    samples: list[Sample]
    faults: list[str] = field(default_factory=list)  # files left out
    doubts: list[str] = field(default_factory=list)  # about files that were kept

    def fingerprint(self) -> dict[str, int]:
        """Enough to tell one set of pictures and labels from another."""
        facts = []
        for sample in self.samples:
            boxes = [(label.kind, label.region.box) for label in sample.labels]
            facts.append((sample.checksum, boxes))
        return {
            "pictures": len(self.samples),
            "labels": sum(len(sample.labels) for sample in self.samples),
            "crc32": zlib.crc32(repr(facts).encode()),
        }

    def packed_checksums(self) -> str:
        """Of its pictures, as text for a bundle's history, by which `among` knows them again."""
        return base64.b64encode(np.array([sample.checksum for sample in self.samples], "<u4").tobytes()).decode()

    def among(self, packed_checksums: str) -> list[Sample]:
        """Those of its samples that another data set held too, under whatever name."""
        checksums = set(np.frombuffer(base64.b64decode(packed_checksums), "<u4").tolist())
        return [sample for sample in self.samples if sample.checksum in checksums]

    def part(self, split: str) -> "Dataset":
        """The samples of "train", "val" or "test"."""
        return Dataset(self.classes, [sample for sample in self.samples if sample.split == split])

    def for_testing(self) -> "Dataset":
        """The test split, or all of it if it has none."""
        test = self.part("test")
        return test if test.samples else self

    def for_training(self) -> tuple["Dataset", "Dataset"]:
        """Training and validation. With no split given, one sheet in seven is held out, with all of its tiles."""
        train = self.part("train")
        val = self.part("val")
        if val.samples:
            return train, val
        sheets = {sample.sheet for sample in train.samples}
        shuffled = sorted(sheets, key=lambda sheet: zlib.crc32(sheet.encode()))  # the same way every time
        held_sheets = set(shuffled[: len(sheets) // _HELD_OUT_ONE_IN])
        kept = [sample for sample in train.samples if sample.sheet not in held_sheets]
        held = [sample for sample in train.samples if sample.sheet in held_sheets]
        return Dataset(self.classes, kept), Dataset(self.classes, held)


def class_name(given: str) -> str:
    """ "Dead Knot" and "dead-knot" are both dead_knot."""
    return BACKGROUND if is_background(given) else re.sub(r"[\s-]+", "_", given.strip().lower())


def load_readable(
    folders: Sequence[Path],
    classes: Sequence[str] = (BACKGROUND,),
    renames: Mapping[str, str] | None = None,
    prepare: Prepare = DetectorInput.of_whole,
) -> Dataset:
    """Joins the folders by class name, after `classes`. Bad files are named and left out."""
    data = Dataset(list(classes), [])
    new_names = {class_name(old): class_name(new) for old, new in (renames or {}).items()}
    names_met: set[str] = set()
    for folder in folders:
        for item in find_items(folder):
            given = [class_name(name) for name in item.classes]
            names_met.update(given)
            renamed = [new_names.get(name, name) for name in given[1:]]
            renumber = _add_classes(data, renamed, folder)
            _add_sample(data, item, renumber, prepare)
    unused = [old for old in new_names if old not in names_met]
    if unused:
        raise UserError(f"the data has no class named '{unused[0]}' to rename")
    return data


def _add_classes(data: Dataset, names: list[str], folder: Path) -> NDArray[np.uint8]:
    """Adds those that are new. Returns a table from an item's mask values to the data set's."""
    if "" in names or "none" in names:
        raise UserError(f"{folder}: a class has no name")
    for name in names:
        if name not in data.classes:
            data.classes.append(name)
    if max(len(data.classes), 1 + len(names)) > MOST_CLASSES:
        raise UserError(f"{folder}: there are more than {MOST_CLASSES - 1} classes")
    return np.array([0, *map(data.classes.index, names)], np.uint8)


def _add_sample(data: Dataset, item: Item, renumber: NDArray[np.uint8], prepare: Prepare) -> None:
    """Adds the item, or else its fault."""
    doubts: list[str] = []
    try:
        data.samples.append(_sample(item, renumber, prepare, doubts))
    except (UserError, OSError) as error:
        names_the_picture = str(item.picture) in str(error)
        data.faults.append(str(error) if names_the_picture else f"{item.picture}: {error}")
    data.doubts.extend(f"{item.picture}: {doubt}" for doubt in set(doubts))


def load(
    folders: Sequence[Path],
    classes: Sequence[str] = (BACKGROUND,),
    renames: Mapping[str, str] | None = None,
    prepare: Prepare = DetectorInput.of_whole,
) -> Dataset:
    """As `load_readable`, but a bad file is an error."""
    data = load_readable(folders, classes, renames, prepare)
    if data.faults:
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
