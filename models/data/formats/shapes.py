"""What the formats that list named shapes for each picture share: Pascal VOC, CVAT's XML and labelme."""

from collections import defaultdict
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from configs import UserError
from models.data.formats.common import Item, Mask, Size, check_size, draw_label, is_background, split_of


class Shape(NamedTuple):
    """One label. `points` is (N, 2), and two are a box's corners."""

    name: str
    points: NDArray[np.float64]


class Labelled(NamedTuple):
    """One picture's labels, as the file `source` gives them."""

    source: Path
    picture_names: list[str]  # that it may have now, the likeliest first
    size: Size | None
    shapes: list[Shape]


def items(root: Path, pictures: list[Path], entries: list[Labelled]) -> list[Item]:
    """A picture that no file speaks of is clear wood, since these tools write nothing for one with no shapes."""
    by_stem = defaultdict(list)
    for file in pictures:
        by_stem[file.stem].append(file)
    by_picture: dict[Path, list[Labelled]] = {file: [] for file in pictures}
    for entry in entries:
        by_picture[_picture_of(root, entry, by_stem)].append(entry)
    names = sorted({shape.name for entry in entries for shape in entry.shapes if not is_background(shape.name)})
    classes = ["", *names]
    return [Item(file, split_of(root, file), classes, partial(_draw, own, classes)) for file, own in by_picture.items()]


def _picture_of(root: Path, entry: Labelled, by_stem: dict[str, list[Path]]) -> Path:
    def likelihood(file: Path) -> tuple[bool, bool]:
        return file.parent == entry.source.parent, split_of(root, file) == split_of(root, entry.source)

    for name in entry.picture_names:
        path = PureWindowsPath(name)
        candidates = by_stem.get(path.stem, [])
        same_path = [file for file in candidates if file.parts[-len(path.parts) :] == path.parts]
        if candidates:
            return max(same_path or candidates, key=likelihood)
    raise UserError(f"{entry.source} labels the picture {entry.picture_names[-1]}, which is not in {root}")


def _draw(entries: list[Labelled], classes: list[str], size: Size, doubts: list[str]) -> Mask:
    mask = np.zeros(size, np.uint8)
    for entry in entries:
        check_size(entry.size or size, size)
        for name, points in entry.shapes:
            if len(points) < 2 or not np.isfinite(points).all():
                raise UserError(f"a label of {name} in {entry.source.name} has no outline")
            draw_label(mask, points, 0 if is_background(name) else classes.index(name), doubts)
    return mask
