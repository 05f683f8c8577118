"""Pictures of patches with their plugs in."""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from camera.geometry import apply_affine
from line_service.domain.plan import Geometry
from line_service.inspection.templates import Template, cut_tile

Rgb = NDArray[np.uint8]


def set_in(picture: Rgb, mm_to_px: ArrayLike, template: Template, tile: Rgb) -> None:
    """Replaces the patch's part of `picture` with that of `tile`, in place."""
    to_picture = np.array(mm_to_px) @ np.linalg.inv(template.mm_to_px)
    last = len(tile) - 1
    corners = apply_affine(to_picture, [[0, 0], [0, last], [last, 0], [last, last]])
    left, top = corners.min(0).clip(0).astype(int)
    right, bottom = corners.max(0).astype(int) + 1
    part = picture[top:bottom, left:right]
    to_picture[:2, 2] -= left, top
    wood = cv2.warpAffine(tile, to_picture[:2], part.shape[1::-1])
    share = cv2.warpAffine(template.plug.astype(np.float32), to_picture[:2], part.shape[1::-1])
    np.copyto(part, wood, where=share[..., None] > 0.3)


def with_each_plug(picture: Rgb, geometry: Geometry, template: Template, plugs: list[Rgb]) -> Rgb:
    """Tiles in a row: the wood round a patch, with each of the plugs in it."""
    wood = cut_tile(picture, geometry.mm_to_px, template.mm_to_px)
    return np.hstack([cv2.copyTo(plug, template.plug.view(np.uint8), wood.copy()) for plug in plugs])
