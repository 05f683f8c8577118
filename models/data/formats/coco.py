"""COCO labels: a JSON listing of pictures, with boxes, polygons or run lengths."""

import json
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from configs import UserError, explain
from models.data.formats.common import Item, Mask, Size, check_size, draw_label, split_of, turned_box

_LISTING_NAMES = "instances", "result", "_annotations"
_FEWEST_POLYGON_VALUES = 6


class _Attributes(BaseModel, allow_inf_nan=False):
    rotation: float = 0  # of a box, from CVAT


class _Annotation(BaseModel, allow_inf_nan=False):
    image_id: int | str
    category_id: int
    bbox: tuple[float, float, float, float] | tuple[()] | None = None  # left, top, width, height
    segmentation: list[list[float]] | dict[str, Any] | None = None  # polygons, or run lengths
    attributes: _Attributes | list[Any] | None = None


class _RunLengths(BaseModel):
    size: Size
    counts: list[int] | str  # of background and label in turn, column by column


class _Picture(BaseModel):
    id: int | str
    file_name: str
    width: int | None = None
    height: int | None = None


class _Category(BaseModel):
    id: int
    name: str
    supercategory: str | None = None


class _Listing(BaseModel):
    images: list[_Picture]
    categories: list[_Category]
    annotations: list[_Annotation] = []

    def class_names(self) -> dict[int, str]:
        """By category. Roboflow lists the project itself as a class and as the others' parent, which is left out."""
        used = {each.category_id for each in self.annotations}
        parents = {each.supercategory for each in self.categories}
        return {each.id: each.name for each in self.categories if each.id in used or each.name not in parents}


def is_listing(file: Path) -> bool:
    """By its name too, or a failed export would pass for pictures with no defects."""
    if file.suffix.lower() != ".json":
        return False
    if file.stem.startswith(_LISTING_NAMES):
        return True
    text = file.read_bytes().replace(b"\0", b"")  # so that UTF-16 matches too
    return b'"categories"' in text and b'"images"' in text


def items(root: Path, listings: list[Path], pictures: list[Path]) -> list[Item]:
    """The pictures that the listings name. Any other is left out."""
    files_by_name = defaultdict(list)
    for file in pictures:
        files_by_name[file.name].append(file)
    found = [item for path in listings for item in _listed_items(root, path, files_by_name)]
    if not found:
        raise UserError(f"{listings[0]} lists no pictures")
    return found


def _listed_items(root: Path, path: Path, files_by_name: dict[str, list[Path]]) -> Iterator[Item]:
    listing = _read_listing(path)
    annotations = defaultdict(list)
    for annotation in listing.annotations:
        annotations[annotation.image_id].append(annotation)
    names = listing.class_names()
    classes = ["", *names.values()]
    for entry in listing.images:
        file = _find_picture(root, path, entry, files_by_name)
        draw = partial(_draw, path, entry, annotations[entry.id], list(names))
        yield Item(file, split_of(root, path), classes, draw)


def _read_listing(path: Path) -> _Listing:
    try:
        return _Listing.model_validate(json.loads(path.read_bytes()))
    except ValidationError as error:
        raise UserError(f"{path} is not COCO: {explain(error)}") from None
    except ValueError as error:  # not JSON, or not text
        raise UserError(f"{path} is not COCO: {error}") from None


def _find_picture(root: Path, listing: Path, entry: _Picture, files_by_name: dict[str, list[Path]]) -> Path:
    # Label Studio writes the path on its own server, with either kind of slash. Only files in the folder are read.
    parts = PureWindowsPath(entry.file_name).parts
    if not parts:
        raise UserError(f"{listing} is not COCO: the picture {entry.id} has no file_name")
    name = parts[-1]

    def likelihood(file: Path) -> tuple[bool, bool, bool]:
        same_path = file.parts[-len(parts) :] == parts
        beside_listing = file.is_relative_to(listing.parent)
        same_split = split_of(root, file) == split_of(root, listing)
        return same_path, beside_listing, same_split

    return max(files_by_name.get(name, []), key=likelihood, default=listing.parent / name)


def _draw(
    listing: Path, entry: _Picture, annotations: list[_Annotation], categories: list[int], size: Size, doubts: list[str]
) -> Mask:
    height, width = size
    check_size((entry.height or height, entry.width or width), size)
    mask = np.zeros(size, np.uint8)
    for annotation in annotations:
        if annotation.category_id not in categories:
            raise UserError(f"a label has the category {annotation.category_id}, which is not listed")
        value = categories.index(annotation.category_id) + 1
        if isinstance(annotation.segmentation, dict):
            mask[_decode_runs(listing, annotation.segmentation, size)] = value
        else:
            for points in _outlines(listing, annotation.segmentation or [], annotation):
                draw_label(mask, points, value, doubts)
    return mask


def _outlines(listing: Path, polygons: list[list[float]], label: _Annotation) -> list[NDArray[np.float64]]:
    """A label's polygons, or failing those the ellipse in its box."""
    polygons = [polygon for polygon in polygons if len(polygon) >= _FEWEST_POLYGON_VALUES]
    if any(len(polygon) % 2 for polygon in polygons):
        raise UserError(f"a polygon in {listing.name} has an odd number of values")
    if polygons:
        return [np.reshape(polygon, (-1, 2)) for polygon in polygons]
    if label.bbox:
        left, top, width, height = label.bbox
        rotation = label.attributes.rotation if isinstance(label.attributes, _Attributes) else 0
        return [turned_box(np.array([[left, top], [left + width, top + height]]), rotation)]
    return []


def _decode_runs(listing: Path, given: dict[str, Any], size: Size) -> NDArray[np.bool_]:
    """pycocotools does not check that the runs reach the last pixel, and leaves the rest as it found the memory."""
    try:
        label = _RunLengths.model_validate(given)
    except ValidationError as error:
        raise UserError(f"a run-length label in {listing.name} is damaged: {explain(error)}") from None
    if label.size != size:
        raise UserError(f"a run-length label in {listing.name} is not of the picture's size")
    runs = _unpack_runs(label.counts) if isinstance(label.counts, str) else label.counts
    height, width = size
    if sum(runs) != height * width or min(runs) < 0:
        raise UserError(f"a run-length label in {listing.name} is damaged: its runs do not add up to the picture")
    is_label = np.arange(len(runs)) % 2 == 1
    return np.repeat(is_label, runs).reshape(size, order="F")


def _unpack_runs(packed: str) -> list[int]:
    """COCO's text form: each number is signed, in groups of five bits with the lowest first, one to a character."""
    runs: list[int] = []
    number = bits = 0
    for character in packed:
        code = ord(character) - ord("0")
        number |= (code & 0b11111) << bits
        bits += 5
        more_follow = code & 0b100000
        if more_follow:
            continue
        negative = code & 0b10000
        if negative:
            number -= 1 << bits
        if len(runs) > 2:  # from the fourth on, each is a difference from the last run of its own sort
            number += runs[-2]
        runs.append(number)
        number = bits = 0
    return runs
