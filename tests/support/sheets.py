"""Sheets made of numbers, with no picture."""

from datetime import UTC, datetime

import numpy as np
import shapely
from scipy.spatial.distance import pdist

from camera.quality import Quality
from line_service.domain.plan import Defect, Geometry
from line_service.domain.record import Identity, StoredSheet


def defect(number, kind, centre, width, length, turn=0.0):
    around = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    points = (np.cos(around) * width / 2 + 1j * np.sin(around) * length / 2) * np.exp(1j * turn) + complex(*centre)
    outline = np.column_stack([points.real, points.imag]).round(2)
    return Defect(
        id=number,
        kind=kind,
        confidence=1,
        outline_mm=outline.tolist(),
        length_mm=round(pdist(outline).max(), 1),
        width_mm=min(width, length),
    )


def sheet_with(defects, size=(1300, 1300), grain="along"):
    """The first two arguments of `plan`."""
    geometry = Geometry(
        quality=Quality(brightness=200, clipped=0, focus=0.5),
        grain=grain,
        size_mm=size,
        mm_to_px=np.eye(3).tolist(),
        outline_mm=[(0, 0), (size[0], 0), size, (0, size[1])],
    )
    return geometry, defects


def as_stored(verdict, position_mm=0, at=datetime(2027, 1, 1, tzinfo=UTC), plc_id=None, **facts):
    identity = Identity(run="r", position_mm=position_mm, plc_id=plc_id)
    return StoredSheet.of(verdict, sheet_id=identity.sheet_id, identity=identity, captured_at=at, product="p", **facts)


def random_sheet(
    rng,
    count,
    size=(1300, 1300),
    within=None,
    kinds=("dead_knot", "dead_knot", "live_knot", "live_knot", "crack", "resin"),
    grain="along",
):
    defects, shapes = [], []
    while len(defects) < count:
        kind, width = rng.choice(kinds), float(np.clip(rng.lognormal(2.3, 0.45), 4, 36))
        shape = (width, width * rng.uniform(1, 1.5)) if "knot" in kind else (rng.uniform(1.5, 5), rng.uniform(15, 160))
        made = defect(
            len(defects) + 1,
            kind,
            rng.uniform(*(within or (0, size)), 2),
            *shape,
            rng.normal(np.pi / 2 * (grain == "across"), 0.1),
        )
        if not shapely.intersects(polygon := shapely.Polygon(made.outline_mm), shapes).any():
            defects.append(made)
            shapes.append(polygon)
    return sheet_with(defects, size, grain)
