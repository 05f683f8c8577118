"""What the formats share: the item that each yields, splits, lists of classes, and drawing a label."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from configs import UserError, read_text

Size = tuple[int, int]  # rows and columns
Mask = NDArray[np.uint8]  # (H, W) class indices; 0 is the background
MOST_CLASSES = 256  # that a mask can tell apart, with the background

_SPLITS = {"val": "val", "valid": "val", "validation": "val", "test": "test"}
_OUTSIDE_PX = 2
_FARTHEST_PX = 1e5  # so that a wild coordinate still fits in 32 bits
_SUBPIXEL_BITS = 4
_ELLIPSE_POINTS = 32


@dataclass(frozen=True)
class Item:
    """One picture. `draw` gives its mask, whose values index `classes`, and appends any doubts to the list given."""

    picture: Path
    split: str
    classes: list[str]
    draw: Callable[[Size, list[str]], Mask]


def split_of(root: Path, file: Path) -> str:
    """Whether a file is for "train", "val" or "test", by its folders, or by a JSON listing's own name."""
    words = list(file.relative_to(root).parts[:-1])
    if file.suffix == ".json":
        words += file.stem.split("_")
    for word in words:
        bare = word.lower().removeprefix("obj_").removesuffix("_data")  # CVAT writes obj_valid_data
        if bare in _SPLITS:
            return _SPLITS[bare]
    return "train"


def find_legend(root: Path, folder: Path, names: tuple[str, ...]) -> Path:
    """The file that names the classes: the nearest with one of `names`, from `folder` up to `root`."""
    for parent in (folder, *folder.parents):
        if not parent.is_relative_to(root):
            break
        for name in names:
            if (parent / name).is_file():
                return parent / name
    raise UserError(f"{folder} has labels, but no {' or '.join(names)} to name their classes")


def legend_lines(path: Path) -> list[str]:
    """The lines of a file that has one for each class."""
    lines = [line.strip() for line in read_text(path).rstrip().splitlines()]
    if "" in lines:
        raise UserError(f"{path}: line {lines.index('') + 1} is empty, but each line's number is a class's number")
    return lines


def is_background(name: str) -> bool:
    """Tools write it as `background`, `Background` or `_background_`."""
    return name.strip(" _").lower() == "background"


def check_size(labelled: Size, size: Size) -> None:
    """Labels drawn on a picture of another size would lie on good wood."""
    if labelled == size:
        return
    turned = ": the tool did not turn it as its EXIF says, so save it upright" if labelled == size[::-1] else ""
    raise UserError(f"its labels are for a picture of {labelled[1]} × {labelled[0]} px{turned}")


def turned_box(corners: NDArray[np.float64], clockwise_deg: float) -> NDArray[np.float64]:
    """The ellipse that a box stands for, turned about its centre as CVAT does."""
    centre, angle = corners.mean(0), np.radians(clockwise_deg)
    rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return np.asarray(centre + (_ellipse_in(corners) - centre) @ rotation)


def _ellipse_in(corners: NDArray[np.float64]) -> NDArray[np.float64]:
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_POINTS)
    circle = np.stack([np.cos(angles), np.sin(angles)], 1)
    return np.asarray(corners.mean(0) + np.ptp(corners, axis=0) / 2 * circle)


def draw_label(mask: Mask, points: NDArray[np.float64], value: int, doubts: list[str]) -> None:
    """`points` is (N, 2) x and y from the picture's corner. Two are a box, and stand for the ellipse in it."""
    height, width = mask.shape
    if (points < -_OUTSIDE_PX).any() or (points > (width + _OUTSIDE_PX, height + _OUTSIDE_PX)).any():
        doubts.append("a label lies outside the picture")
    if len(points) == 2:
        points = _ellipse_in(points)
    from_centres = points.clip(-_FARTHEST_PX, _FARTHEST_PX) - 0.5  # OpenCV counts from the first pixel's centre
    fixed_point = (from_centres * 2**_SUBPIXEL_BITS).round().astype(np.int32)
    cv2.fillPoly(mask, [fixed_point], (value,), shift=_SUBPIXEL_BITS)
