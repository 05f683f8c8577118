"""Marks the defects that lie where earlier sheets had one in the camera's view."""

import math
from collections.abc import Sequence

from camera.geometry import apply_affine, pixel_size_mm
from line_service.domain.base import Point
from line_service.domain.codes import Obstacle
from line_service.domain.plan import SAME_SPOT_MM, Defect, Geometry
from line_service.inspection.stitching import Picture


def mark_repeats(
    defects: list[Defect], geometry: Geometry, picture: Picture, repeats_px: Sequence[Point]
) -> list[Defect]:
    """Each defect gets its `camera_px` too, by which the controller knows a repeat.

    One that the belt shows through is no dirt, however often it comes: the leaves of a flitch share their holes.
    """
    reach_px = SAME_SPOT_MM / pixel_size_mm(geometry.mm_to_px)
    marked = []
    for defect in defects:
        outline_px = apply_affine(geometry.mm_to_px, defect.outline_mm)
        centre_px = (outline_px.min(0) + outline_px.max(0)) / 2
        spot = picture.in_camera(*centre_px.tolist())
        repeats = not defect.through and any(math.dist(spot, other) <= reach_px for other in repeats_px)
        marked.append(defect.model_copy(update={"camera_px": spot, "reason": Obstacle.LENS_DIRT if repeats else None}))
    return marked
