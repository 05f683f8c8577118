"""What is left of a sheet's defects once its trim margin is cut off."""

import numpy as np
import shapely
from scipy.spatial.distance import pdist

from line_service.domain.base import Point
from line_service.domain.plan import Defect


def after_trimming(defects: list[Defect], size_mm: Point, trim_mm: float) -> list[Defect]:
    """One that lies wholly in the margin is gone, and one that reaches in from it is measured from the cut."""
    if not trim_mm:
        return defects
    kept = shapely.box(0, 0, *size_mm).buffer(-trim_mm, join_style="mitre")
    remaining = []
    for defect in defects:
        shape = shapely.make_valid(shapely.Polygon(defect.outline_mm), method="structure", keep_collapsed=False)
        if kept.covers(shape):
            remaining.append(defect)
        elif (inside := shape.intersection(kept)).area:
            remaining.append(_cut_to(defect, inside))
    return remaining


def _cut_to(defect: Defect, inside: shapely.Geometry) -> Defect:
    whole = inside if isinstance(inside, shapely.Polygon) else inside.convex_hull
    points = shapely.get_coordinates(whole)[:-1]
    width_mm = 2 * shapely.maximum_inscribed_circle(whole, 0.1).length
    sizes = {
        "outline_mm": [(x, y) for x, y in np.round(points, 2).tolist()],
        "length_mm": round(float(pdist(points).max()), 1),
        "width_mm": round(min(width_mm, defect.width_mm), 1),
    }
    return defect.model_copy(update=sizes)
