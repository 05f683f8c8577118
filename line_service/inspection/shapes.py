"""Between pixels and polygons."""

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import Polygon

from camera.geometry import Affine, apply_affine


def covering(contour: NDArray[np.generic], by_px: float = 0.45) -> Polygon:
    """The area of the pixels whose centres a contour runs through."""
    points = contour.reshape(-1, 2).astype(float)
    ring = shapely.linestrings(np.concatenate([points, points[:1]]))
    band = shapely.buffer(ring, by_px, cap_style="square", join_style="mitre", mitre_limit=1.42)
    return Polygon(largest(band).exterior)


def largest(shape: shapely.Geometry) -> Polygon:
    return max(shapely.get_parts(shape).tolist(), key=lambda part: part.area, default=Polygon())


def mapped(shape: Polygon, matrix: Affine) -> Polygon:
    return shapely.transform(shape, lambda points: apply_affine(matrix, points))


def outer_contours(mask: NDArray[np.generic], offset: tuple[int, int] = (0, 0)) -> list[NDArray[np.int32]]:
    return list(cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=offset)[0])


def fill(canvas: NDArray[np.uint8], shape: shapely.Geometry, matrix: Affine, value: int) -> None:
    """Draws a shape, or each of its parts, where the matrix puts it on the canvas."""
    for part in shapely.get_parts(shape):
        if not part.is_empty:
            sixteenths = (16 * apply_affine(matrix, shapely.get_coordinates(part.exterior))).round().astype(np.int32)
            cv2.fillPoly(canvas, [sixteenths], (value,), shift=4)
