"""YOLO labels: a text file for each picture, with a box or a polygon on each line, in shares of the picture."""

import re
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import yaml
from numpy.typing import NDArray

from configs import UserError, read_text
from models.data.formats.common import MOST_CLASSES, Item, Mask, Size, draw_label, find_legend, legend_lines, split_of
from models.data.pictures import SUFFIXES

_LEGENDS = "data.yaml", "obj.names", "classes.txt"
_FOLDERS = "images", "labels"
_STARTS_WITH_A_LABEL = re.compile(rb"\W*\d+(\.0+)?([ \t]+-?[01]?\.?\d+(e-\d+)?){4}")
_HEAD_BYTES = 400


def label_files(files: list[Path]) -> list[Path]:
    """The texts that begin like labels, or bear a picture's name beside a legend. Empty for another format."""
    has_legend = any(file.name in _LEGENDS for file in files)
    stems = {file.stem for file in files if file.suffix.lower() in SUFFIXES}
    texts = [file for file in files if file.suffix.lower() == ".txt" and file.name not in _LEGENDS]
    return [file for file in texts if (has_legend and file.stem in stems) or _starts_with_a_label(file)]


def items(root: Path, pictures: list[Path], labels: list[Path]) -> list[Item]:
    """A picture with no label file is clear wood."""
    paired = _paired(root, pictures, labels)
    legends = [folder / name for folder in sorted({file.parent for file in labels}) for name in _LEGENDS]
    among_labels = next(filter(Path.is_file, legends), None)  # where labelImg keeps it
    names_in = {
        folder: _read_names(_legend(root, folder, among_labels)) for folder in {file.parent for file in pictures}
    }
    found = []
    for file in pictures:
        names = names_in[file.parent]
        draw = partial(_read_labels, paired.get(file), len(names))
        found.append(Item(file, split_of(root, file), ["", *names], draw))
    return found


def _starts_with_a_label(file: Path) -> bool:
    with file.open("rb") as stream:
        return bool(_STARTS_WITH_A_LABEL.match(stream.read(_HEAD_BYTES)))


def _legend(root: Path, folder: Path, otherwise: Path | None) -> Path:
    try:
        return find_legend(root, folder, _LEGENDS)
    except UserError:
        if otherwise:
            return otherwise
        raise


def _paired(root: Path, pictures: list[Path], labels: list[Path]) -> dict[Path, Path]:
    """Each picture's label file: at the same place but for `images` and `labels`, or else the only one of its name."""

    def place(file: Path) -> tuple[str, ...]:
        folders = (part.lower() for part in file.relative_to(root).parts[:-1])
        return *(folder for folder in folders if folder not in _FOLDERS), file.stem

    by_place = {place(file): file for file in labels}
    paired = {file: by_place[place(file)] for file in pictures if place(file) in by_place}
    strays = sorted(set(labels) - set(paired.values()))
    unlabelled = [file for file in pictures if file not in paired]
    counts = Counter(file.stem for file in strays + unlabelled)
    by_stem = {file.stem: file for file in unlabelled}
    for stray in strays:
        if stray.stem in by_stem and counts[stray.stem] == 2:
            paired[by_stem[stray.stem]] = stray
    left = sorted(set(strays) - set(paired.values()))
    if left and len(paired) < len(pictures):  # or else their pictures were only taken out
        raise UserError(f"cannot tell which picture {left[0]} labels ({len(left)} such files in all)")
    return paired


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


def _read_labels(path: Path | None, classes: int, size: Size, doubts: list[str]) -> Mask:
    mask = np.zeros(size, np.uint8)
    if not path:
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
