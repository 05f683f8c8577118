"""Finds the pictures and labels in a folder, as CVAT, Label Studio and Roboflow write them."""

import csv
import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

import cv2
import numpy as np
import yaml
from numpy.typing import NDArray
from PIL import Image
from pycocotools import mask as rle
from pydantic import BaseModel, ValidationError

from configs import UserError, explain
from models.data.pictures import SUFFIXES, read_whole

Size = tuple[int, int]  # rows and columns
Mask = NDArray[np.uint8]
_SPLITS = {"val": "val", "valid": "val", "validation": "val", "test": "test"}
_MASK_FOLDERS = {"masks", "SegmentationClass", "SegmentationObject"}
_OUTSIDE_PX = 2


@dataclass(frozen=True)
class Item:
    """One picture. `draw` gives its mask, whose values index `classes`, and appends any doubts to the list given."""

    picture: Path
    split: str
    classes: list[str]
    draw: Callable[[Size, list[str]], Mask]


def find_items(root: Path) -> list[Item]:
    if not root.is_dir():
        raise UserError(f"{root} is not a folder")
    files = [
        file
        for file in sorted(root.rglob("*"))
        if not any(part.startswith((".", "__MACOSX")) for part in file.relative_to(root).parts)
    ]
    pictures = [file for file in files if file.suffix.lower() in SUFFIXES]
    masks = {
        file for file in pictures if _MASK_FOLDERS & set(file.relative_to(root).parts) or file.stem.endswith("_mask")
    }
    if not (pictures := [file for file in pictures if file not in masks]):
        raise UserError(f"{root} holds no pictures (PNG, JPEG, TIFF or BMP)")
    listings = list(filter(_is_coco, files))
    if listings:
        return [item for listing in listings for item in _coco(root, listing, pictures)]
    if masks:
        return list(_masked(root, pictures, masks))
    if any(file.name in ("data.yaml", "obj.names", "labels") for file in files):
        return list(_yolo(root, pictures))
    return [Item(file, _split(root, file), [""], lambda size, _: np.zeros(size, np.uint8)) for file in pictures]


def _is_coco(file: Path) -> bool:
    """By its name too, or a failed export would pass for pictures with no defects."""
    if file.suffix.lower() != ".json":
        return False
    text = file.read_bytes().replace(b"\0", b"")
    return file.stem.startswith(("instances", "result", "_annotations")) or (
        b'"categories"' in text and b'"images"' in text
    )


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def _lines(path: Path) -> list[str]:
    lines = [line.strip() for line in _text(path).rstrip().splitlines()]
    if "" in lines:
        raise UserError(f"{path}: line {lines.index('') + 1} is empty, but each line's number is a class's number")
    return lines


def _split(root: Path, file: Path) -> str:
    words = [*file.relative_to(root).parts[:-1], *(file.stem.split("_") if file.suffix == ".json" else ())]
    return next(
        (
            _SPLITS[word]
            for word in (word.lower().removeprefix("obj_").removesuffix("_data") for word in words)
            if word in _SPLITS
        ),
        "train",
    )


def _nearest(root: Path, folder: Path, names: tuple[str, ...]) -> Path:
    for parent in (folder, *folder.parents):
        for name in names if parent.is_relative_to(root) else ():
            if (parent / name).is_file():
                return parent / name
    raise UserError(f"{folder} has labels, but no {' or '.join(names)} to name their classes")


def _fill(mask: Mask, points: NDArray[np.float64], value: int, doubts: list[str]) -> None:
    """Two points are a box, and stand for the ellipse in it. Coordinates count from the picture's corner."""
    if (points < -_OUTSIDE_PX).any() or (points > np.add(mask.shape[::-1], _OUTSIDE_PX)).any():
        doubts.append("a label lies outside the picture")
    if len(points) == 2:
        turn = np.linspace(0, 2 * np.pi, 32)
        points = points.mean(0) + np.ptp(points, axis=0) / 2 * np.stack([np.cos(turn), np.sin(turn)], 1)
    cv2.fillPoly(mask, [((points.clip(-1e5, 1e5) - 0.5) * 16).round().astype(np.int32)], (value,), shift=4)


def _masked(root: Path, pictures: list[Path], masks: set[Path]) -> Iterator[Item]:
    def key(file: Path) -> tuple[str, ...]:
        folders = [
            part for part in file.relative_to(root).parts[:-1] if part not in (*_MASK_FOLDERS, "images", "JPEGImages")
        ]
        return *folders, file.stem.removesuffix("_mask")

    by_key = {key(file): file for file in masks if "SegmentationObject" not in file.parts}
    legends = {
        folder: _legend(_nearest(root, folder, ("classes.txt", "labelmap.txt", "_classes.csv")))
        for folder in {file.parent for file in pictures}
    }
    for file in pictures:
        names, colours = legends[file.parent]
        yield Item(file, _split(root, file), names, partial(_read_mask, by_key.get(key(file)), len(names), colours))


def _legend(path: Path) -> tuple[list[str], list[list[int]]]:
    """The classes by mask value, and their colours if masks are in colour."""
    if path.name == "classes.txt":
        return _lines(path), []
    lines = _lines(path)
    try:
        if path.name == "labelmap.txt":
            rows = sorted(
                (line.split(":") for line in lines if not line.startswith("#")), key=lambda row: row[0] != "background"
            )
            return [row[0] for row in rows], [[int(value) for value in row[1].split(",")] for row in rows]
        named = {int(value): name.strip() for value, name, *_ in csv.reader(lines[1:])}
        return [named.get(value, "background") for value in range(min(max(named), 255) + 1)], []
    except (ValueError, IndexError):
        raise UserError(
            f"{path} is not as its tool wrote it: each line after the first gives a class and its value"
        ) from None


def _read_mask(path: Path | None, classes: int, colours: list[list[int]], size: Size, doubts: list[str]) -> Mask:
    if not path:
        raise UserError("it has no mask")
    if colours:
        matches = np.stack([(np.atleast_3d(read_whole(path))[..., :3] == colour).all(2) for colour in colours])
        mask = np.where(matches.any(0), matches.argmax(0), classes)
    else:
        with Image.open(path) as file:  # Pillow keeps a palette's indices, where OpenCV gives its colours
            mask = np.asarray(file if file.mode in ("P", "I;16") else file.convert("L"))
    if mask.shape != size:
        raise UserError(f"its mask {path.name} is of another size")
    if mask.max() >= classes:
        raise UserError(f"its mask {path.name} holds a value or colour that is not among the {classes} classes")
    return mask.astype(np.uint8)


def _yolo(root: Path, pictures: list[Path]) -> Iterator[Item]:
    legends = {}
    for folder in {file.parent for file in pictures}:
        path = _nearest(root, folder, ("data.yaml", "obj.names", "classes.txt"))
        try:
            names = yaml.safe_load(_text(path))["names"] if path.suffix == ".yaml" else _lines(path)
        except (yaml.YAMLError, KeyError, TypeError):
            raise UserError(f"{path} is not YAML with a list of `names`") from None
        legends[folder] = [
            "",
            *map(
                str,
                [names.get(number, "background") for number in range(max(names) + 1)]
                if isinstance(names, dict)
                else names,
            ),
        ]
    for file in pictures:
        apart = root.joinpath(
            *("labels" if part == "images" else part for part in file.relative_to(root).parts)
        ).with_suffix(".txt")
        path = apart if apart.exists() else file.with_suffix(".txt")
        yield Item(
            file, _split(root, file), legends[file.parent], partial(_read_yolo, path, len(legends[file.parent]) - 1)
        )


def _read_yolo(path: Path, classes: int, size: Size, doubts: list[str]) -> Mask:
    mask = np.zeros(size, np.uint8)
    for number, line in enumerate(_text(path).splitlines() if path.exists() else [], 1):
        if line.strip():
            try:
                kind, *values = map(float, line.split())
                points = (
                    np.reshape(values[:4] if len(values) == 5 else values, (-1, 2)) * size[::-1]
                )  # a fifth is a score
            except ValueError:
                points = np.zeros((0, 2))
            if len(points) < 2 or not np.isfinite(points).all() or kind not in range(classes):
                raise UserError(
                    f"{path.name}, line {number}, is not a class below {classes} and then a box or a polygon"
                )
            _fill(mask, points[0] + [[-0.5], [0.5]] * points[1] if len(points) == 2 else points, int(kind) + 1, doubts)
    return mask


class _Annotation(BaseModel, allow_inf_nan=False):
    image_id: int | str
    category_id: int
    bbox: tuple[float, float, float, float] | tuple[()] | None = None
    segmentation: list[list[float]] | dict[str, Any] | None = None


class _Picture(BaseModel):
    id: int | str
    file_name: str
    width: int | None = None
    height: int | None = None


class _Category(BaseModel):
    id: int
    name: str
    supercategory: str | None = None


class _Coco(BaseModel):
    images: list[_Picture]
    categories: list[_Category]
    annotations: list[_Annotation] = []


def _coco(root: Path, listing: Path, pictures: list[Path]) -> Iterator[Item]:
    try:
        coco = _Coco.model_validate(json.loads(listing.read_bytes()))
    except ValueError as error:
        raise UserError(
            f"{listing} is not COCO: {explain(error) if isinstance(error, ValidationError) else error}"
        ) from None
    by_name, by_picture = defaultdict(list), defaultdict(list)
    for file in pictures:
        by_name[file.name].append(file)
    for annotation in coco.annotations:
        by_picture[annotation.image_id].append(annotation)
    # Roboflow lists the project itself as a class, and as the parent of the others.
    used, parents = {each.category_id for each in coco.annotations}, {each.supercategory for each in coco.categories}
    names = {each.id: each.name for each in coco.categories if each.id in used or each.name not in parents}
    split, classes = _split(root, listing), ["", *names.values()]
    for entry in coco.images:
        # Label Studio writes the path on its own server, with either kind of slash. Only files in the folder are read.
        parts = PureWindowsPath(entry.file_name).parts
        found = by_name[parts[-1]] or [listing.parent / parts[-1]]
        file = max(
            found,
            key=lambda each: (
                each.parts[-len(parts) :] == parts,
                each.is_relative_to(listing.parent),
                _split(root, each) == split,
            ),
        )
        yield Item(file, split, classes, partial(_draw_coco, entry, by_picture[entry.id], list(names)))


def _draw_coco(
    entry: _Picture, annotations: list[_Annotation], categories: list[int], size: Size, doubts: list[str]
) -> Mask:
    if (entry.height or size[0], entry.width or size[1]) != size:
        raise UserError(f"its labels are for a picture of {entry.width} × {entry.height} px")
    mask = np.zeros(size, np.uint8)
    for each in annotations:
        if each.category_id not in categories:
            raise UserError(f"a label has the category {each.category_id}, which is not listed")
        value, shape = categories.index(each.category_id) + 1, each.segmentation
        if isinstance(shape, dict):
            if tuple(shape.get("size", ())) != size or "counts" not in shape:
                raise UserError("a run-length label is not of the picture's size")
            packed = rle.frPyObjects(shape, *size) if isinstance(shape["counts"], list) else shape
            mask[rle.decode(packed) > 0] = value
        elif polygons := [polygon for polygon in shape or [] if len(polygon) >= 6]:
            for polygon in polygons:
                _fill(mask, np.reshape(polygon, (-1, 2)), value, doubts)
        elif each.bbox:
            _fill(mask, np.reshape(each.bbox, (2, 2)).cumsum(0), value, doubts)
    return mask
