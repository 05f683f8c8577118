"""From a capture's raw frames to one true-to-scale picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from camera.calibration.model import Rectifier
from camera.formats import RawFrame
from line_service.record import Point


@dataclass(frozen=True)
class Picture:
    rgb: NDArray[np.uint8]
    parts: tuple[tuple[int, int], ...] = ((0, 0),)  # for each frame used: the first row that it gives, and its own top

    def in_camera(self, x: float, y: float) -> Point:
        top = next((top for start, top in reversed(self.parts) if start <= y), 0)
        return round(x, 1), round(y - top, 1)


def develop(frames: Sequence[RawFrame], tops_px: Sequence[int], rows: int | None, rectify: Rectifier) -> Picture:
    """Each frame's top lies at its row in `tops_px`. The picture runs from row 0 to `rows`."""
    if rows is None:
        return Picture(rectify(frames[0].rgb()))
    pictures = [rectify(frame.rgb()) for frame in frames]
    # Each seam lies in the middle of an overlap, furthest from the rim of both frames.
    seams = [(earlier + len(pictures[0]) + later) // 2 for earlier, later in pairwise(tops_px)]
    cuts = pairwise(np.clip([0, *seams, rows], 0, rows).tolist())
    used = [
        (start, end, top, picture)
        for (start, end), top, picture in zip(cuts, tops_px, pictures, strict=True)
        if end > start
    ]
    return Picture(
        np.concatenate([picture[start - top : end - top] for start, end, top, picture in used]),
        tuple((start, top) for start, _, top, _ in used),
    )
