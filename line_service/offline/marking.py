"""A record drawn on its picture, with a caption below that gives the grade, the sheet's size and a legend."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from camera.geometry import Points, apply_affine
from line_service.domain.base import Point
from line_service.domain.codes import Action, Outcome
from line_service.domain.record import Record
from line_service.inspection.drawing import Rgb

Colour = tuple[int, int, int]

_LEAST_PX = 900  # a smaller picture is enlarged, to leave room for words
_MOST_ENLARGEMENT = 6
_TEXT_SHARE = 1 / 75  # of the picture's width: the height of a label
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_PAPER, _INK = (255, 255, 255), (20, 20, 20)
_PUNCH = (0, 110, 0)
_DOUBT = (215, 0, 0)
_DEFECTS = {Action.LEAVE: (0, 80, 220), Action.PATCH: (0, 140, 140), Action.CANNOT_PATCH: (190, 0, 190)}
_LEGEND = {
    "defect that stays": _DEFECTS[Action.LEAVE],
    "patched": _DEFECTS[Action.PATCH],
    "cannot be patched": _DEFECTS[Action.CANNOT_PATCH],
    "punch": _PUNCH,
    "look here": _DOUBT,
}


class _Mark(NamedTuple):
    outline_mm: list[Point]
    colour: Colour
    words: str
    bold: bool


def marked(picture: Rgb, record: Record) -> Rgb:
    zoom = float(np.clip(_LEAST_PX / max(picture.shape), 1, _MOST_ENLARGEMENT))
    canvas = cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    canvas = cv2.copyMakeBorder(canvas, 0, 0, 0, max(0, _LEAST_PX - canvas.shape[1]), cv2.BORDER_CONSTANT, value=_PAPER)
    text_px = max(14, round(_TEXT_SHARE * canvas.shape[1]))
    if record.mm_to_px:
        marks = list(_marks(record))
        outlines = [(apply_affine(record.mm_to_px, mark.outline_mm) + 0.5) * zoom - 0.5 for mark in marks]
        for mark, points in zip(marks, outlines, strict=True):
            thickness = max(1, round(text_px / (7 if mark.bold else 14)))
            cv2.polylines(canvas, [points.round().astype(np.int32)], True, mark.colour, thickness, cv2.LINE_AA)
        taken = np.zeros(canvas.shape[:2], bool)
        for mark, points in zip(marks, outlines, strict=True):
            _label(canvas, taken, mark, points, text_px)
    return np.vstack([canvas, _caption(record, canvas.shape[1], text_px)])


def _marks(record: Record) -> Iterator[_Mark]:
    """The most important first, since a label is left out where there is no room."""
    doubted = [doubt.outline_mm for doubt in record.doubts]
    defects = [defect.outline_mm for defect in record.defects]
    for doubt in record.doubts:
        if doubt.outline_mm not in defects:
            yield _Mark(doubt.outline_mm, _DOUBT, doubt.reason.replace("_", " "), bold=True)
    for patch in record.patches:
        yield _Mark(patch.outline_mm, _PUNCH, str(patch.id), bold=True)
    for defect in sorted(record.defects, key=lambda each: (each.action is Action.LEAVE, -each.width_mm)):
        words = f"{defect.kind.replace('_', ' ')} {defect.length_mm:.0f} x {defect.width_mm:.0f}"
        in_doubt = defect.outline_mm in doubted
        yield _Mark(defect.outline_mm, _DOUBT if in_doubt else _DEFECTS[defect.action], words, bold=in_doubt)


def _label(canvas: Rgb, taken: NDArray[np.bool_], mark: _Mark, points: Points, text_px: int) -> None:
    """Beside the mark: at the first of four places that no other label has taken."""
    width, height = _width_px(mark.words, text_px) + text_px // 2, round(1.3 * text_px)
    (left, top), (right, bottom) = points.min(0), points.max(0)
    gap = text_px / 3
    for corner in (right + gap, top), (left - gap - width, top), (left, bottom + gap), (left, top - gap - height):
        x, y = np.clip(corner, 0, np.maximum(np.subtract(canvas.shape[1::-1], (width, height)), 0)).astype(int).tolist()
        place = slice(y, y + height), slice(x, x + width)
        if not taken[place].any():
            taken[place] = True
            canvas[place] = canvas[place] // 4 + 191
            _write(canvas, mark.words, (x + text_px // 4, y + text_px), text_px, mark.colour)
            return


def _caption(record: Record, width_px: int, text_px: int) -> Rgb:
    caption = np.full((7 * text_px, width_px, 3), 255, np.uint8)
    _write(caption, _headline(record), (text_px, round(2.2 * text_px)), round(1.7 * text_px), _INK)
    size = (
        [f"Sheet {record.size_mm[0]:.0f} x {record.size_mm[1]:.0f} mm", "length x width in mm"]
        if record.size_mm
        else []
    )
    facts = "; ".join([*size, *(flag.words for flag in record.flags)])
    _write(caption, facts, (text_px, round(4.1 * text_px)), text_px, _INK)
    x = text_px
    for words, colour in _LEGEND.items():
        cv2.rectangle(caption, (x, 5 * text_px), (x + text_px, 6 * text_px), colour, cv2.FILLED)
        _write(caption, words, (x + round(1.4 * text_px), round(5.85 * text_px)), text_px, colour)
        x += _width_px(words, text_px) + 3 * text_px
    return caption


def _headline(record: Record) -> str:
    if not record.graded:
        return f"{record.outcome.words.capitalize()}: {record.reason.words}"
    after = f"Grade {record.grade_after}" if record.grade_after else "Reject"
    if record.outcome is not Outcome.PATCH:
        return after
    before = f"grade {record.grade_before}" if record.grade_before else "a reject"
    punches = "1 punch" if len(record.patches) == 1 else f"{len(record.patches)} punches"
    return f"{after} after {punches}, from {before}"


def _style(text_px: int) -> tuple[float, int]:
    """OpenCV's scale and thickness for letters of this height."""
    return text_px / 30, max(1, text_px // 14)


def _width_px(words: str, text_px: int) -> int:
    return int(cv2.getTextSize(words, _FONT, *_style(text_px))[0][0])


def _write(canvas: Rgb, words: str, baseline: tuple[int, int], text_px: int, colour: Colour) -> None:
    scale, thickness = _style(text_px)
    cv2.putText(canvas, words, baseline, _FONT, scale, colour, thickness, cv2.LINE_AA)
