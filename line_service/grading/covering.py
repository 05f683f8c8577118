"""The ways to remove one group of defects from one sheet: with one punch, or with several that overlap."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, tee

import numpy as np
import shapely
from shapely import Polygon

from camera.geometry import Points
from line_service.config.dies import Patcher
from line_service.domain.codes import Obstacle
from line_service.grading.placing import HALF, NORMALS, SLACK_MM, Placement, Stamp, Stamps, grown, reach

Group = frozenset[int]  # indices into the sheet's defects
Cover = tuple[Placement, ...]

_TRIES_PER_STAMP = 6


class Coverer:
    """Knows one sheet's geometry. A punch takes all of an `untouchable` defect, or keeps clear of it."""

    def __init__(
        self, patcher: Patcher, stamps: Stamps, sheet: Polygon, shapes: list[Polygon], untouchable: set[int]
    ) -> None:
        self.patcher = patcher
        self.stamps = stamps
        self.shapes = shapes
        self.reaches = np.array([reach(shapely.get_coordinates(shape)) for shape in shapes])
        # Right and bottom are negated, so that one comparison tests all four sides.
        self._boxes = np.ascontiguousarray((shapely.bounds(shapes) * (1, 1, -1, -1)).T) - SLACK_MM
        self._untouchable = untouchable
        self._inside = grown(sheet, -patcher.edge_mm - SLACK_MM)  # where a patch may lie
        self._inside_reach: Points = np.full(len(NORMALS), -np.inf)
        if not self._inside.is_empty:
            self._inside_reach = reach(shapely.get_coordinates(self._inside))
        self._reachable = shapely.covers(grown(sheet, -patcher.edge_mm - patcher.margin_mm), shapes)
        self._singles: dict[Group, Iterator[Placement]] = {}

    def covers(self, group: Group, punches: int, placed: Sequence[Placement]) -> Iterator[Cover]:
        """A few covers of so many punches that keep their distance from those `placed`, least area first."""
        if not all(self._reachable[index] for index in group):
            return
        if punches == 1:
            yield from ((punch,) for punch in self._single_places(group) if self._spaced(punch, placed))
            return
        for pieces in self._cuts(group, punches):
            if cover := self._cover_each(pieces, group, placed):
                yield cover

    def _single_places(self, group: Group) -> Iterator[Placement]:
        """Each is worked out only when first wanted, and then remembered."""
        if group not in self._singles:
            self._singles[group] = self._places(self._shape(group), group)
        self._singles[group], places = tee(self._singles[group])
        return places

    def _cover_each(self, pieces: list[shapely.Geometry], group: Group, placed: Sequence[Placement]) -> Cover | None:
        cover: list[Placement] = []
        for piece in pieces:
            punch = next((each for each in self._places(piece, group) if self._spaced(each, [*placed, *cover])), None)
            if not punch:
                return None
            cover.append(punch)
        return tuple(cover)

    def _spaced(self, punch: Placement, others: Sequence[Placement]) -> bool:
        """Whether it leaves a bridge to each of the others, or overlaps it well."""
        gap = self.patcher.bridge_mm + SLACK_MM
        left, top, right, bottom = punch.box
        for other in others:
            box = other.box
            near = box[0] < right + gap and left < box[2] + gap and box[1] < bottom + gap and top < box[3] + gap
            too_close = near and shapely.dwithin(punch.shape, other.shape, gap)
            if too_close and not (self.patcher.overlapping and punch.overlaps(other)):
                return False
        return True

    def why_not(self, index: int) -> Obstacle:
        """The first rule that stands in the way of patching one defect."""
        if not self._reachable[index]:
            return Obstacle.NEAR_EDGE
        group = frozenset([index])
        counts = range(1, self.most_punches + 1)
        if any(next(self.covers(group, count, []), None) for count in counts):
            return Obstacle.PATCH_SPACING
        cuts: list[list[shapely.Geometry]] = [[self.shapes[index]]]
        cuts += [pieces for count in counts[1:] for pieces in self._cuts(group, count)]
        cuts = [pieces for pieces in cuts if all(map(self._fits_a_die, pieces))]
        if not cuts:
            return Obstacle.TOO_LARGE
        if any(all(map(self._fits_but_for_knots, pieces)) for pieces in cuts):
            return Obstacle.WOULD_CUT_KNOT
        return Obstacle.NEAR_EDGE

    def _fits_a_die(self, piece: shapely.Geometry) -> bool:
        return next(self.stamps.centres(shapely.get_coordinates(piece)), None) is not None

    def _fits_but_for_knots(self, piece: shapely.Geometry) -> bool:
        return next(self._places(piece, frozenset(self._untouchable)), None) is not None

    @property
    def most_punches(self) -> int:
        return self.patcher.most_per_defect if self.patcher.overlapping else 1

    def _shape(self, group: Group) -> shapely.Geometry:
        return (
            self.shapes[min(group)] if len(group) == 1 else shapely.union_all([self.shapes[index] for index in group])
        )

    def _places(self, piece: shapely.Geometry, group: Group) -> Iterator[Placement]:
        for stamp, centres in self.stamps.centres(shapely.get_coordinates(piece)):
            if punch := self._allowed(Placement(stamp, centres[0]), piece, group):  # nearly always
                yield punch
            for centre in _spread(self._clear(stamp, centres[1:], group)):
                if punch := self._allowed(Placement(stamp, centre), piece, group):
                    yield punch

    def _allowed(self, punch: Placement, piece: shapely.Geometry, group: Group) -> Placement | None:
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
            if all(piece.area and self._may_fit(piece) for piece in pieces):
                yield pieces

    def _may_fit(self, piece: shapely.Geometry) -> bool:
        return bool(self.stamps.wide_enough(reach(shapely.get_coordinates(piece))).any())


def _spread(centres: Points) -> Points:
    """The most central, and the furthest out in a few directions, which best keep clear of a neighbour."""
    if not len(centres):
        return centres
    furthest = (centres @ NORMALS[:: len(NORMALS) // _TRIES_PER_STAMP].T).argmax(0)
    return centres[list(dict.fromkeys([0, *furthest.tolist()]))]
