"""Labels as pictures: grey or palette masks, CVAT's coloured ones, and Roboflow's `_mask` files."""

import csv
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from configs import UserError
from models.data.formats.common import (
    MOST_CLASSES,
    Item,
    Mask,
    Size,
    find_legend,
    is_background,
    legend_lines,
    split_of,
)
from models.data.pictures import read_indices, read_whole

_MASK_FOLDERS = {"masks", "SegmentationClass", "SegmentationObject"}
_PICTURE_FOLDERS = {"images", "JPEGImages"}
_WHITE = 255  # marks the one class of a black and white mask
_LEGENDS = "classes.txt", "labelmap.txt", "_classes.csv"


class _Legend(NamedTuple):
    names: list[str]  # by mask value
    colours: list[tuple[int, int, int]]  # of each class, if the masks are in colour


def is_mask(relative: Path) -> bool:
    """By a picture's path within its data set."""
    return not _MASK_FOLDERS.isdisjoint(relative.parts) or relative.stem.endswith("_mask")


def items(root: Path, pictures: list[Path], masks: set[Path]) -> list[Item]:
    """Pairs each picture with the mask of the same name."""
    class_masks = [file for file in masks if "SegmentationObject" not in file.parts]  # those number the instances
    mask_by_key = {_pairing_key(root, file): file for file in class_masks}
    folders = {file.parent for file in pictures}
    legends = {folder: _read_legend(find_legend(root, folder, _LEGENDS)) for folder in folders}
    found = []
    for file in pictures:
        legend = legends[file.parent]
        mask = mask_by_key.get(_pairing_key(root, file))
        found.append(Item(file, split_of(root, file), legend.names, partial(_read_mask, mask, legend)))
    return found


def _pairing_key(root: Path, file: Path) -> tuple[str, ...]:
    """What a picture's path and its mask's have in common."""
    folders = file.relative_to(root).parts[:-1]
    shared = [folder for folder in folders if folder not in _MASK_FOLDERS | _PICTURE_FOLDERS]
    return *shared, file.stem.removesuffix("_mask")


def _read_legend(path: Path) -> _Legend:
    lines = legend_lines(path)
    if path.name == "classes.txt":
        return _Legend(lines if len(lines) > 1 or is_background("".join(lines)) else ["background", *lines], [])
    try:
        return _cvat_legend(lines) if path.name == "labelmap.txt" else _roboflow_legend(lines)
    except (ValueError, IndexError, csv.Error):
        raise UserError(
            f"{path} is not as its tool wrote it: each line after the first gives a class and its value"
        ) from None


def _cvat_legend(lines: list[str]) -> _Legend:
    """From lines such as `dead_knot:200,0,0::`."""
    rows = [line.split(":") for line in lines if not line.startswith("#")]
    rows.sort(key=lambda row: not is_background(row[0]))  # which must come first
    if not is_background(rows[0][0]):
        rows.insert(0, ["background", "0,0,0"])
    legend = _Legend([], [])
    for name, colour, *_ in rows:
        red, green, blue = map(int, colour.split(","))
        legend.names.append(name)
        legend.colours.append((red, green, blue))
    return legend


def _roboflow_legend(lines: list[str]) -> _Legend:
    """From a header, and lines such as `1, dead-knot`."""
    named = {int(value): name.strip() for value, name, *_ in csv.reader(lines[1:])}
    count = min(max(named) + 1, MOST_CLASSES)
    return _Legend([named.get(value, "background") for value in range(count)], [])


def _read_mask(path: Path | None, legend: _Legend, size: Size, doubts: list[str]) -> Mask:
    if not path:
        raise UserError("it has no mask")
    mask = _read_colours(path, legend) if legend.colours else read_indices(path)
    if mask.shape != size:
        raise UserError(f"its mask {path.name} is of another size")
    classes = len(legend.names)
    if classes == 2 and not legend.colours:
        mask = np.where(mask == _WHITE, 1, mask)
    if mask.max() >= classes:
        raise UserError(f"its mask {path.name} holds a value or colour that is not among the {classes} classes")
    return mask.astype(np.uint8)


def _read_colours(path: Path, legend: _Legend) -> NDArray[np.integer]:
    """Each pixel's class. A colour that is in no class gets a number past the last."""
    rgb = np.atleast_3d(read_whole(path))[..., :3]
    matches = np.stack([(rgb == colour).all(2) for colour in legend.colours])
    return np.where(matches.any(0), matches.argmax(0), len(legend.names))
