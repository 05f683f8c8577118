"""From a capture's raw frames to one true-to-scale picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from camera.calibration.belt import EmptyBelt, cell_centres
from camera.calibration.model import Rectifier
from camera.formats import RawFrame
from line_service.domain.base import Point
from line_service.domain.codes import Reason
from line_service.domain.errors import NotInspectedError


class Band(NamedTuple):
    """The rows of a stitched picture that one frame gives: from `start`, with the frame's own top at `top`."""

    start: int
    top: int


@dataclass(frozen=True)
class Picture:
    """An (H, W, 3) picture of one sheet, and the frames that it was stitched from."""

    rgb: NDArray[np.uint8]
    bands: tuple[Band, ...] = (Band(0, 0),)

    def in_camera(self, x: float, y: float) -> Point:
        """Where a place in the picture lay in the frame that showed it."""
        top = next((band.top for band in reversed(self.bands) if band.start <= y), 0)
        return round(x, 1), round(y - top, 1)

    def belt_behind(self, belt: EmptyBelt | None) -> NDArray[np.uint8] | None:
        """The taught belt, as it would show in this picture: in cells, each from the frame that gave it."""
        if not belt:
            return None
        height, width = self.rgb.shape[:2]
        starts, tops = np.transpose(self.bands)
        rows = cell_centres(height)
        rows_in_camera = rows - tops[np.searchsorted(starts, rows, "right") - 1]
        if width != belt.view_px[0] or rows_in_camera.max() >= belt.view_px[1]:
            raise NotInspectedError(Reason.BELT_CHANGED)
        return belt.cells[(rows_in_camera * len(belt.cells) / belt.view_px[1]).astype(int)]


def stitch(frames: Sequence[RawFrame], tops_px: Sequence[int], rows: int | None, rectify: Rectifier) -> Picture:
    """Each frame's top lies at its row in `tops_px`. The picture runs from row 0 to `rows`."""
    pictures = [rectify(frame.rgb()) for frame in frames]
    if rows is None:
        return Picture(pictures[0])
    # Each seam lies in the middle of an overlap, furthest from the rim of both frames.
    seams = [(earlier + len(pictures[0]) + later) // 2 for earlier, later in pairwise(tops_px)]
    cuts = pairwise(np.clip([0, *seams, rows], 0, rows).tolist())
    pieces, bands = [], []
    for (start, end), top, picture in zip(cuts, tops_px, pictures, strict=True):
        if end > start:
            pieces.append(picture[start - top : end - top])
            bands.append(Band(start, top))
    return Picture(np.concatenate(pieces), tuple(bands))
