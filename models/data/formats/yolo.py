"""YOLO labels: a text file for each picture, with a box or a polygon on each line, in shares of the picture."""

from functools import partial
from pathlib import Path

import numpy as np
import yaml
from numpy.typing import NDArray

from configs import UserError, read_text
from models.data.formats.common import MOST_CLASSES, Item, Mask, Size, draw_label, find_legend, legend_lines, split_of

TELLTALE_NAMES = "data.yaml", "obj.names", "labels"  # a file or folder so named marks the format
_LEGENDS = "data.yaml", "obj.names", "classes.txt"


def items(root: Path, pictures: list[Path]) -> list[Item]:
    """A picture with no label file is clear wood."""
    folders = {file.parent for file in pictures}
    legends = {folder: _read_names(find_legend(root, folder, _LEGENDS)) for folder in folders}
    found = []
    for file in pictures:
        names = legends[file.parent]
        draw = partial(_read_labels, _label_file(root, file), len(names))
        found.append(Item(file, split_of(root, file), ["", *names], draw))
    return found


def _read_names(path: Path) -> list[str]:
    """The classes, by their numbers in the label files."""
    if path.suffix != ".yaml":
        return legend_lines(path)
    text = read_text(path)
    try:
        names = yaml.safe_load(text)["names"]
    except (yaml.YAMLError, KeyError, TypeError, ValueError):
        raise UserError(f"{path} is not YAML with a list of `names`") from None
    if isinstance(names, dict):
        if not names or not all(isinstance(key, int) and 0 <= key < MOST_CLASSES for key in names):
            raise UserError(f"{path}: the keys of `names` must be class numbers from 0 to {MOST_CLASSES - 1}")
        names = [names.get(number, "background") for number in range(max(names) + 1)]
    if not isinstance(names, list) or any(isinstance(name, list | dict) for name in names):
        raise UserError(f"{path}: `names` must be a list of names, or give a name for each number")
    return [str(name) for name in names]


def _label_file(root: Path, picture: Path) -> Path:
    """Under `labels` in place of `images`, or else beside the picture."""
    parts = ["labels" if part == "images" else part for part in picture.relative_to(root).parts]
    apart = root.joinpath(*parts).with_suffix(".txt")
    return apart if apart.exists() else picture.with_suffix(".txt")


def _read_labels(path: Path, classes: int, size: Size, doubts: list[str]) -> Mask:
    mask = np.zeros(size, np.uint8)
    if not path.exists():
        return mask
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        label = _parse_line(line, classes, size)
        if not label:
            raise UserError(f"{path.name}, line {number}, is not a class below {classes} and then a box or a polygon")
        kind, points = label
        draw_label(mask, points, kind + 1, doubts)
    return mask


def _parse_line(line: str, classes: int, size: Size) -> tuple[int, NDArray[np.float64]] | None:
    """The class, and a polygon's points or a box's two corners in pixels. None if the line is neither."""
    try:
        kind, *values = map(float, line.split())
    except ValueError:
        return None
    if len(values) == 5:  # a box and its score
        values = values[:4]
    if kind not in range(classes) or len(values) < 4 or len(values) % 2:
        return None
    height, width = size
    points = np.reshape(values, (-1, 2)) * (width, height)
    if not np.isfinite(points).all():
        return None
    if len(points) == 2:
        centre, extent = points
        points = np.array([centre - extent / 2, centre + extent / 2])
    return int(kind), points
