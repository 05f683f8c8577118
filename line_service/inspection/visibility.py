"""Was all of the sheet seen? Finds the parts that glare or blur could hide a defect in."""

import cv2
import numpy as np

from line_service.domain.codes import Reason
from line_service.inspection.framing import Place
from line_service.inspection.overview import CELL_MM, Flags, Overview, in_cells, wide_parts
from line_service.inspection.shapes import outer_contours

_WHITE = 245  # in every colour: a pale species may clip in two, and still show its knots in the third
_LEAST_GLARE_MM = 25
_LEAST_BLUR_MM = 90
_BLUR_CELLS = 7  # over which detail is averaged
_BLURRED = 0.4  # of the detail that the wood has along the same grain


def unseen_places(overview: Overview) -> list[Place]:
    """Deep shadow is not among them: it cannot be told from a stain, and is held as one."""
    glare = (cv2.inRange(overview.cells, (_WHITE,) * 3, (255,) * 3) > 0) & overview.wood_cells
    return [
        *_places(Reason.GLARE, glare, _LEAST_GLARE_MM, overview),
        *_places(Reason.PARTLY_BLURRED, _blurred(overview) & ~glare, _LEAST_BLUR_MM, overview),
    ]


def _blurred(overview: Overview) -> Flags:
    wood = overview.wood_cells
    if min(wood.shape) < 2 * _LEAST_BLUR_MM / CELL_MM or not wood.any():
        return np.zeros_like(wood)
    detail = in_cells(cv2.convertScaleAbs(cv2.Laplacian(overview.grey, cv2.CV_16S), alpha=2)).astype(np.float32)
    brightness = overview.cells[..., 1].astype(np.float32) + 10
    relative = cv2.blur(detail / brightness, (_BLUR_CELLS, _BLUR_CELLS))
    usual = np.minimum(np.percentile(relative[::4], 70, axis=0), np.median(relative[::4, ::4]))
    return (relative < _BLURRED * usual) & wood


def _places(reason: Reason, cells: Flags, least_mm: float, overview: Overview) -> list[Place]:
    return [Place(reason, overview.shape_of_cells(contour)) for contour in outer_contours(wide_parts(cells, least_mm))]
