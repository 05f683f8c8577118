"""A set of pixels in a picture, kept as a small mask and where it lies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray


class Box(NamedTuple):
    """An upright rectangle of pixels. `right` and `bottom` are one past the last."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def empty(self) -> bool:
        return self.width <= 0 or self.height <= 0

    @property
    def slices(self) -> tuple[slice, slice]:
        """Rows and columns, to index a picture with."""
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def meet(self, other: "Box") -> "Box":
        """The intersection, which may be `empty`."""
        return Box(
            max(self.left, other.left),
            max(self.top, other.top),
            min(self.right, other.right),
            min(self.bottom, other.bottom),
        )

    def grown(self, margin: int) -> "Box":
        return Box(self.left - margin, self.top - margin, self.right + margin, self.bottom + margin)

    def within(self, outer: "Box") -> "Box":
        """The same box, counted from the corner of `outer`."""
        return Box(self.left - outer.left, self.top - outer.top, self.right - outer.left, self.bottom - outer.top)


def frame_of(picture: NDArray[np.generic]) -> Box:
    """The box of a whole picture."""
    return Box(0, 0, picture.shape[1], picture.shape[0])


@dataclass(frozen=True, eq=False)
class Region:
    """A set of pixels: a box, and a (box.height, box.width) mask of those in it that belong."""

    box: Box
    pixels: NDArray[np.bool_]

    @classmethod
    def filling(cls, box: Box) -> "Region":
        """Every pixel of the box."""
        return cls(box, np.ones((box.height, box.width), bool))

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.pixels))

    def seen_in(self, window: Box) -> NDArray[np.bool_]:
        """The region drawn on a mask the size of `window`."""
        canvas = np.zeros((window.height, window.width), bool)
        common = self.box.meet(window)
        if not common.empty:
            canvas[common.within(window).slices] = self.pixels[common.within(self.box).slices]
        return canvas

    def overlap(self, other: "Region") -> int:
        """The number of pixels in both."""
        common = self.box.meet(other.box)
        if common.empty:
            return 0
        return int(np.count_nonzero(self.seen_in(common) & other.seen_in(common)))

    def outline(self) -> NDArray[np.float64]:
        """(N, 2): x and y of the centres of the outermost pixels."""
        contours, _ = cv2.findContours(self.pixels.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        points = contours[0] if len(contours) == 1 else cv2.convexHull(np.concatenate(contours))
        return points[:, 0].astype(np.float64) + self.box[:2]


def union(regions: Sequence[Region]) -> Region:
    """The pixels that are in any of the regions."""
    lefts, tops, rights, bottoms = zip(*(region.box for region in regions), strict=True)
    box = Box(min(lefts), min(tops), max(rights), max(bottoms))
    return Region(box, np.any([region.seen_in(box) for region in regions], axis=0))


def components(mask: NDArray[np.bool_], left: int = 0, top: int = 0) -> list[Region]:
    """The connected parts of a mask whose corner lies at `left`, `top`."""
    count, parts, stats, _ = cv2.connectedComponentsWithStats(np.ascontiguousarray(mask).view(np.uint8))
    regions = []
    for part in range(1, count):  # 0 is the background
        x, y, width, height, _ = stats[part].tolist()
        box = Box(left + x, top + y, left + x + width, top + y + height)
        regions.append(Region(box, parts[y : y + height, x : x + width] == part))
    return regions
