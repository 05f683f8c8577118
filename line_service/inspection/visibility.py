"""Was all of the sheet seen? Finds the parts that glare or blur could hide a defect in."""

import cv2
import numpy as np

from line_service.domain.codes import Reason
from line_service.inspection.framing import Place
from line_service.inspection.overview import CELL_MM, Flags, Overview, in_cells
from line_service.inspection.shapes import outer_contours

_WHITE = 248
_LEAST_GLARE_MM = 15
_LEAST_BLUR_MM = 90
_BLUR_CELLS = 7  # over which detail is averaged
_BLURRED = 0.4  # of the detail that the wood has along the same grain


def unseen_places(overview: Overview) -> list[Place]:
    """Deep shadow is not among them: it cannot be told from a stain, and is held as one."""
    red, green, _ = cv2.split(overview.cells)
    glare = (np.minimum(red, green) >= _WHITE) & overview.wood_cells  # wood is brightest in these two
    return [
        *_places(Reason.GLARE, glare & _outshines(overview), _LEAST_GLARE_MM, overview),
        *_places(Reason.PARTLY_BLURRED, _blurred(overview) & ~glare, _LEAST_BLUR_MM, overview),
    ]


def _outshines(overview: Overview) -> Flags:
    """A pale species may clip in two colours and still show its knots in the third."""
    blue = overview.cells[..., 2]
    return blue >= min(_WHITE, 1.3 * cv2.mean(blue, overview.wood_cells.view(np.uint8))[0])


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
    square = np.ones((round(least_mm / CELL_MM) | 1,) * 2, np.uint8)
    wide = cv2.morphologyEx(cells.view(np.uint8), cv2.MORPH_OPEN, square, borderValue=0)
    return [Place(reason, overview.shape_of_cells(contour)) for contour in outer_contours(wide)]
