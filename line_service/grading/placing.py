"""Where a die can lie so that it takes a set of points, with the margin."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial import ConvexHull
from shapely import Polygon, affinity

from camera.geometry import Points
from configs import UserError
from line_service.config.dies import Die, Patcher
from line_service.domain.base import Grain

# A convex shape is known by how far it reaches in each of these directions, which makes fitting a matrix product.
_TURNS = np.linspace(0, 2 * np.pi, 48, endpoint=False)
NORMALS = np.stack([np.cos(_TURNS), np.sin(_TURNS)], 1)
HALF = len(NORMALS) // 2
_AXES = np.array([0, HALF // 2])
_GRID = np.stack(np.meshgrid(*[np.linspace(0, 1, 15)] * 2), 2).reshape(-1, 2)
_GRID = _GRID[np.hypot(*(_GRID - 0.5).T).argsort(stable=True)]
SLACK_MM = 0.03  # covers the rounding of outlines in a record, and arcs drawn as chords


def reach(points: Points) -> Points:
    """The support function: how far the points extend along each of the `NORMALS`."""
    return np.asarray((points @ NORMALS.T).max(0))


def grown(shape: Polygon, by_mm: float) -> shapely.Geometry:
    result = shape.buffer(by_mm)
    shapely.prepare(result)
    return result


@dataclass(frozen=True, eq=False)
class Stamp:
    """One die at one angle, around the origin."""

    die: str
    angle_deg: float
    outline: Points
    area_mm2: float
    takes: shapely.Geometry  # the part of it that lies a margin inside its rim
    core: shapely.Geometry  # the part that counts as overlapping
    convex: bool
    reach: Points
    takes_reach: Points

    @cached_property
    def extent(self) -> list[float]:
        """Its reach to the right, down, to the left and up."""
        return self.reach[:: HALF // 2].tolist()

    @cached_property
    def sides(self) -> Points:
        """Of the convex hull of `takes`: a point is inside where x, y and 1 times each of these is negative."""
        return np.asarray(ConvexHull(shapely.get_coordinates(self.takes)).equations.T)


@dataclass(frozen=True, eq=False)
class Placement:
    """A stamp at a place on the sheet."""

    stamp: Stamp
    centre: Points

    @cached_property
    def shape(self) -> Polygon:
        return shapely.polygons(self.stamp.outline + self.centre)

    @cached_property
    def box(self) -> tuple[float, float, float, float]:
        (right, bottom, left, top), (x, y) = self.stamp.extent, self.centre.tolist()
        return x - left, y - top, x + right, y + bottom

    def takes(self, shape: shapely.Geometry) -> bool:
        """Whether the shape lies inside it, with the margin."""
        if self.stamp.convex:
            points = shapely.get_coordinates(shape) - self.centre
            beyond_sides = points @ self.stamp.sides[:2] + self.stamp.sides[2]
            return bool(beyond_sides.max() <= 0)
        return self.stamp.takes.covers(shapely.transform(shape, lambda points: points - self.centre))

    def overlaps(self, other: "Placement") -> bool:
        """Deeply enough to leave no sliver between the two plugs."""
        its_core = shapely.transform(other.stamp.core, lambda points: points + other.centre - self.centre)
        return self.stamp.core.intersects(its_core)


def _stamp(die: Die, angle_deg: float, patcher: Patcher) -> Stamp | None:
    """None if the margin leaves no room in the die."""
    shape = affinity.rotate(die.polygon(), angle_deg, (0, 0))
    takes = grown(shape, -patcher.margin_mm - SLACK_MM)
    if takes.is_empty:
        return None
    outline = shapely.get_coordinates(shape)[:-1]
    return Stamp(
        die=die.name,
        angle_deg=angle_deg,
        outline=outline,
        area_mm2=shape.area,
        takes=takes,
        core=grown(shape, -patcher.overlap_mm / 2 - SLACK_MM),
        convex=shape.convex_hull.area < 1.0001 * shape.area,
        reach=reach(outline),
        takes_reach=reach(shapely.get_coordinates(takes)),
    )


class Stamps:
    """Every die at every angle, for one direction of grain."""

    def __init__(self, patcher: Patcher, grain: Grain) -> None:
        grain_deg = 90 if grain == "along" else 0
        every = (_stamp(die, (angle + grain_deg) % 360, patcher) for die in patcher.dies for angle in die.angles_deg)
        made = [stamp for stamp in every if stamp]
        if not made:
            raise UserError("the margin leaves no room in any die")
        self.smallest_first = sorted(made, key=lambda stamp: stamp.area_mm2)
        reaches = np.array([stamp.takes_reach for stamp in self.smallest_first])
        self._widths = reaches[:, :HALF] + reaches[:, HALF:]
        self.longest_mm = float(self._widths.max())

    def wide_enough(self, reaches: Points) -> NDArray[np.bool_]:
        """(..., stamps): a quick test that every fit passes, and few misfits do."""
        widths = reaches[..., :HALF] + reaches[..., HALF:]
        return np.asarray((widths[..., None, :] <= self._widths).all(-1))

    def centres(self, points: Points) -> Iterator[tuple[Stamp, Points]]:
        """Each stamp that may take the points, smallest first, with centres to try, the most central first."""
        needed = reach(points)
        for index in np.flatnonzero(self.wide_enough(needed)):
            stamp = self.smallest_first[index]
            least = needed - stamp.takes_reach  # how far the centre must lie in each direction
            low, high = least[_AXES], -least[_AXES + HALF]
            centres = low + _GRID * (high - low)
            centres = centres[(centres @ NORMALS.T >= least).all(1)]
            if not stamp.convex:
                inside = shapely.intersects_xy(
                    stamp.takes, points[:, 0] - centres[:, :1], points[:, 1] - centres[:, 1:]
                )
                centres = centres[inside.all(1)]
            if len(centres):
                yield stamp, centres


@lru_cache(8)
def _stamps(patcher_json: str, grain: Grain) -> Stamps:
    return Stamps(Patcher.model_validate_json(patcher_json), grain)


def stamps_of(patcher: Patcher, grain: Grain) -> Stamps:
    return _stamps(patcher.model_dump_json(), grain)
