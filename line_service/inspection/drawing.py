"""Pictures of a record for people: defects and patches drawn on the sheet, and plugs set into it."""

import cv2
import numpy as np
from numpy.typing import NDArray

from camera.geometry import apply_affine
from line_service.domain.plan import Geometry
from line_service.domain.record import Record
from line_service.inspection.templates import Template, cut_tile

Rgb = NDArray[np.uint8]

_COLOURS = {"leave": (0, 110, 255), "patch": (230, 0, 0), "cannot_patch": (200, 0, 200)}


def annotated(picture: Rgb, record: Record) -> Rgb:
    canvas, matrix = picture.copy(), np.array(record.mm_to_px)
    marks = [
        (defect.outline_mm, _COLOURS[defect.action], defect.kind.replace("_", " "), 1) for defect in record.defects
    ]
    for outline, colour, words, side in marks + [
        (patch.outline_mm, (0, 90, 0), str(patch.id), 0) for patch in record.patches
    ]:
        points = apply_affine(matrix, outline).round().astype(np.int32)
        cv2.polylines(canvas, [points], True, colour, 2 - side, cv2.LINE_AA)
        at = (points.max(0) + np.array([4, 4]) if side else points.min(0) - 2).tolist()
        cv2.putText(canvas, words, at, cv2.FONT_HERSHEY_SIMPLEX, 0.45 if side else 0.8, colour, 2 - side, cv2.LINE_AA)
    return canvas


def set_in(picture: Rgb, mm_to_px: object, template: Template, tile: Rgb) -> None:
    """Replaces the patch's part of `picture` with that of `tile`, in place."""
    to_picture = np.array(mm_to_px) @ np.linalg.inv(template.mm_to_px)
    corners = apply_affine(to_picture, [[0, 0], [0, 255], [255, 0], [255, 255]])
    left, top = corners.min(0).clip(0).astype(int)
    part = picture[top : int(corners[:, 1].max()) + 1, left : int(corners[:, 0].max()) + 1]
    to_picture[:2, 2] -= left, top
    wood, share = (
        cv2.warpAffine(layer, to_picture[:2], part.shape[1::-1]) for layer in (tile, template.plug.astype(np.float32))
    )
    np.copyto(part, wood, where=share[..., None] > 0.3)


def with_each_plug(picture: Rgb, geometry: Geometry, template: Template, plugs: list[Rgb]) -> Rgb:
    """Tiles in a row: the wood round a patch, with each of the plugs in it."""
    wood = cut_tile(picture, geometry.mm_to_px, template.mm_to_px)
    return np.hstack([cv2.copyTo(plug, template.plug.view(np.uint8), wood.copy()) for plug in plugs])
