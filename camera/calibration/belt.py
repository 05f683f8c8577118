"""The empty belt, as a calibration remembers it."""

import base64
from functools import lru_cache
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, PositiveInt, model_validator

from configs import UserError

CELL_PX = 8
_DUST_CELLS = 3  # a speck smaller than this is not part of the belt


class EmptyBelt(BaseModel):
    """The rectified view with no sheet in it, as a PNG of one pixel for each cell.

    The belt moves, so its weave and its dust are never twice in one place. Its wear, the guides and the light are.
    """

    model_config = ConfigDict(frozen=True)

    view_px: tuple[PositiveInt, PositiveInt]  # width and height
    png_base64: str

    @model_validator(mode="after")
    def _readable(self) -> Self:
        _decode(self.png_base64)
        return self

    @classmethod
    def of(cls, views: list[NDArray[np.uint8]]) -> Self:
        """From one or more rectified RGB pictures of one size."""
        cells = np.median([in_cells(view) for view in views], axis=0).round().astype(np.uint8)
        png = cv2.imencode(".png", cv2.medianBlur(cells, _DUST_CELLS))[1]
        return cls(view_px=views[0].shape[1::-1], png_base64=base64.b64encode(png).decode())

    @property
    def cells(self) -> NDArray[np.uint8]:
        """(rows, columns, 3) RGB."""
        return _decode(self.png_base64)


def cell_centres(side_px: int) -> NDArray[np.float64]:
    """Along one side of a picture."""
    count = max(1, round(side_px / CELL_PX))
    return (np.arange(count) + 0.5) * side_px / count


def in_cells(picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The mean of four pixels at the middle of each cell, which is quick, and enough for anything as even as a belt."""
    size = [len(cell_centres(side)) for side in picture.shape[1::-1]]
    return cv2.resize(picture, size, interpolation=cv2.INTER_LINEAR)


@lru_cache(4)
def _decode(png_base64: str) -> NDArray[np.uint8]:
    png = np.frombuffer(base64.b64decode(png_base64), np.uint8)
    cells = cv2.imdecode(png, cv2.IMREAD_COLOR) if png.size else None
    if cells is None:
        raise UserError("its picture is damaged")
    return cells
