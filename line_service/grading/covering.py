"""The ways to remove one group of defects from one sheet: with one punch, or with several that overlap."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, tee

import numpy as np
import shapely
from shapely import Polygon

from line_service.grading.dies import Patcher
from line_service.grading.placing import HALF, NORMALS, SLACK_MM, Points, Punch, Stamp, Stamps, grown, reach

Group = frozenset[int]  # indices into the sheet's defects
Cover = tuple[Punch, ...]

_TRIES_PER_STAMP = 6


class Coverer:
    def __init__(
        self,
        patcher: Patcher,
        stamps: Stamps,
        sheet: Polygon,
        shapes: list[Polygon],
        keep_whole: list[bool],
        forbidden: set[int],
    ) -> None:
        self.patcher, self.stamps, self.shapes = patcher, stamps, shapes
        self.reaches = np.array([reach(shapely.get_coordinates(shape)) for shape in shapes])
        self._boxes = np.ascontiguousarray((shapely.bounds(shapes) * (1, 1, -1, -1)).T) - SLACK_MM
        self._untouchable = {index for index, keep in enumerate(keep_whole) if keep} | forbidden
        self._inside = grown(sheet, -patcher.edge_mm - SLACK_MM)
        self._inside_reach = (
            reach(shapely.get_coordinates(self._inside))
            if not self._inside.is_empty
            else np.full(len(NORMALS), -np.inf)
        )
        self._reachable = shapely.covers(grown(sheet, -patcher.edge_mm - patcher.margin_mm), shapes)
        self._singles: dict[Group, Iterator[Punch]] = {}

    def covers(self, group: Group, punches: int, placed: Sequence[Punch]) -> Iterator[Cover]:
        """A few covers of so many punches that keep their distance from those `placed`, least area first."""
        if not all(self._reachable[index] for index in group):
            return
        if punches == 1:
            if group not in self._singles:
                self._singles[group] = self._places(self._shape(group), group)
            self._singles[group], known = tee(self._singles[group])
            yield from ((punch,) for punch in known if self.spaced(punch, placed))
            return
        for pieces in self._cuts(group, punches):
            cover: list[Punch] = []
            for piece in pieces:
                if not (
                    punch := next((p for p in self._places(piece, group) if self.spaced(p, [*placed, *cover])), None)
                ):
                    break
                cover.append(punch)
            else:
                yield tuple(cover)

    def spaced(self, punch: Punch, others: Sequence[Punch]) -> bool:
        gap = self.patcher.bridge_mm + SLACK_MM
        left, top, right, bottom = punch.box
        for other in others:
            box = other.box
            near = box[0] < right + gap and left < box[2] + gap and box[1] < bottom + gap and top < box[3] + gap
            if (
                near
                and shapely.dwithin(punch.shape, other.shape, gap)
                and not (self.patcher.overlapping and punch.overlaps(other))
            ):
                return False
        return True

    def why_not(self, index: int) -> str:
        """The first rule that stands in the way of patching one defect."""
        group, counts = frozenset([index]), range(1, self.most_punches + 1)
        if not self._reachable[index]:
            return "near_edge"
        if any(next(self.covers(group, count, []), None) for count in counts):
            return "patch_spacing"
        cuts: list[list[shapely.Geometry]] = [
            [self.shapes[index]],
            *(pieces for count in counts[1:] for pieces in self._cuts(group, count)),
        ]
        if not (
            cuts := [
                pieces
                for pieces in cuts
                if all(next(self.stamps.centres(shapely.get_coordinates(p)), None) for p in pieces)
            ]
        ):
            return "too_large"
        everything = frozenset(self._untouchable)
        return (
            "would_cut_knot"
            if any(all(next(self._places(p, everything), None) for p in pieces) for pieces in cuts)
            else "near_edge"
        )

    @property
    def most_punches(self) -> int:
        return self.patcher.most_per_defect if self.patcher.overlapping else 1

    def _shape(self, group: Group) -> shapely.Geometry:
        return (
            self.shapes[min(group)] if len(group) == 1 else shapely.union_all([self.shapes[index] for index in group])
        )

    def _places(self, piece: shapely.Geometry, group: Group) -> Iterator[Punch]:
        for stamp, centres in self.stamps.centres(shapely.get_coordinates(piece)):
            if punch := self._allowed(Punch(stamp, centres[0]), piece, group):  # nearly always
                yield punch
            for centre in _spread(self._clear(stamp, centres[1:], group)):
                if punch := self._allowed(Punch(stamp, centre), piece, group):
                    yield punch

    def _allowed(self, punch: Punch, piece: shapely.Geometry, group: Group) -> Punch | None:
        knots = (self.near(punch.box) & self._untouchable) - group
        if any(shapely.dwithin(punch.shape, self.shapes[index], SLACK_MM) for index in knots):
            return None
        return punch if punch.takes(piece) and self._inside.covers(punch.shape) else None

    def near(self, box: Sequence[float]) -> set[int]:
        """The defects whose boxes meet this one."""
        left, top, right, bottom = box
        return set(np.flatnonzero((self._boxes <= [[right], [bottom], [-left], [-top]]).all(0)).tolist())

    def _clear(self, stamp: Stamp, centres: Points, group: Group) -> Points:
        """Drops, all at once, the centres that plainly cross the sheet's edge or a knot that stays."""
        centres = centres[(centres @ NORMALS.T + stamp.reach <= self._inside_reach).all(1)]
        if len(centres):
            around = [*(centres.min(0) - stamp.extent[2:]), *(centres.max(0) + stamp.extent[:2])]
            for index in (self.near(around) & self._untouchable) - group:
                nearest = -np.roll(self.reaches[index], HALF)
                centres = centres[(centres @ NORMALS.T + stamp.reach + SLACK_MM < nearest).any(1)]
        return centres

    def _cuts(self, group: Group, count: int) -> Iterator[list[shapely.Geometry]]:
        """The group cut into `count` pieces that share a seam as wide as the overlap: in strips, then in a grid."""
        shape = self._shape(group)
        low, high = np.reshape(shape.bounds, (2, 2))
        if (high - low).max() > count * self.stamps.longest_mm:
            return
        seam = max(self.patcher.overlap_mm / 2 - self.patcher.margin_mm, 0) + 0.2
        grids = [(columns, count // columns) for columns in range(1, count + 1) if count % columns == 0]
        for grid in sorted(grids, key=lambda grid: ((high - low) / grid).max()):
            xs, ys = (np.linspace(low[axis], high[axis], grid[axis] + 1) for axis in (0, 1))
            cells = [
                shapely.box(a - seam, c - seam, b + seam, d + seam) for a, b in pairwise(xs) for c, d in pairwise(ys)
            ]
            pieces = shapely.intersection(shape, cells).tolist()
            if all(
                piece.area and self.stamps.wide_enough(reach(shapely.get_coordinates(piece))).any() for piece in pieces
            ):
                yield pieces


def _spread(centres: Points) -> Points:
    """The most central, and the furthest out in a few directions, which best keep clear of a neighbour."""
    if not len(centres):
        return centres
    furthest = (centres @ NORMALS[:: len(NORMALS) // _TRIES_PER_STAMP].T).argmax(0)
    return centres[list(dict.fromkeys([0, *furthest.tolist()]))]
