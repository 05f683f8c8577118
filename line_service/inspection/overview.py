"""A small, upright copy of the sheet, on which whatever is too large for the detector can be seen."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray
from shapely import Polygon

from camera.geometry import Affine
from line_service.domain.base import Grain
from line_service.inspection.outline import Sheet
from line_service.inspection.shapes import covering, fill, mapped

MM_PER_PX = 1.372  # half the usual camera's resolution, whatever this camera's is
CELL_PX = 4
CELL_MM = CELL_PX * MM_PER_PX
_RIM_MM = 3  # of the sheet's edge and of each opening, where wood and belt mix

Flags = NDArray[np.bool_]
Field = NDArray[np.float32]
Level = TypeVar("Level", np.uint8, np.float32)


@dataclass(frozen=True)
class Overview:
    """The sheet's rectangle, with its grain running down. Each side is a whole number of cells."""

    rgb: NDArray[np.uint8]  # (H, W, 3)
    wood: NDArray[np.uint8]  # (H, W): 255 where a pixel is all wood
    to_picture: Affine

    @classmethod
    def of(cls, picture: NDArray[np.uint8], sheet: Sheet, grain: Grain, mm_per_px: float) -> "Overview":
        step = MM_PER_PX / mm_per_px  # the picture's pixels for each of ours
        to_picture = sheet.rectangle.to_picture @ [[step, 0, step / 2], [0, step, step / 2], [0, 0, 1]]
        size = [CELL_PX * max(1, int(side / step / CELL_PX)) for side in sheet.rectangle.size_px]
        if grain == "across":
            to_picture, size = to_picture[:, [1, 0, 2]], size[::-1]
        shrink = max(1, round(step))  # by whole pixels first, which is quick and loses no thin line
        rows, columns = (side - side % shrink for side in picture.shape[:2])
        small = cv2.resize(picture[:rows, :columns], (columns // shrink, rows // shrink), interpolation=cv2.INTER_AREA)
        to_small = np.linalg.inv(_coarser(shrink)) @ to_picture
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        rgb = cv2.warpAffine(small, to_small[:2], size, flags=flags, borderMode=cv2.BORDER_REPLICATE)

        wood, to_overview, rim_px = np.zeros(rgb.shape[:2], np.uint8), np.linalg.inv(to_picture), _RIM_MM / mm_per_px
        fill(wood, sheet.outline.buffer(-rim_px, 1), to_overview, 255)
        for opening in sheet.openings:
            fill(wood, opening.shape.buffer(rim_px, 2), to_overview, 0)
        return cls(rgb, wood, to_picture)

    @cached_property
    def grey(self) -> NDArray[np.uint8]:
        return cv2.cvtColor(self.rgb, cv2.COLOR_RGB2GRAY)

    @cached_property
    def cells(self) -> NDArray[np.uint8]:
        """(rows, columns, 3): each cell's mean colour."""
        return in_cells(self.rgb)

    @cached_property
    def wood_cells(self) -> Flags:
        return in_cells(self.wood) == 255

    @cached_property
    def cells_to_picture(self) -> Affine:
        return self.to_picture @ _coarser(CELL_PX)

    def shape_of_cells(self, contour: NDArray[np.int32]) -> Polygon:
        """In the picture's pixels."""
        return mapped(covering(contour, 0.5), self.cells_to_picture)


def in_cells(layer: NDArray[Level]) -> NDArray[Level]:
    """The mean of each cell of an overview's layer. Halving twice is several times as fast as quartering."""
    for _ in range(2):
        layer = cv2.resize(layer, (layer.shape[1] // 2, len(layer) // 2), interpolation=cv2.INTER_AREA)
    return layer


def wide_parts(cells: Flags, least_mm: float) -> Flags:
    """Those in which a square of this side fits."""
    square = np.ones((round(least_mm / CELL_MM) | 1,) * 2, np.uint8)
    return cv2.morphologyEx(cells.view(np.uint8), cv2.MORPH_OPEN, square, borderValue=0).view(bool)


def _coarser(times: int) -> Affine:
    """From the pixels of a picture shrunk so many times, to those of the picture."""
    return np.array([[times, 0, (times - 1) / 2], [0, times, (times - 1) / 2], [0, 0, 1]])
