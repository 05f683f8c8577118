"""From frames and faults to sheets, and to the stretches of belt that were not seen."""

import math
from dataclasses import dataclass, field

import numpy as np

from camera.calibration.model import Calibration, Rectifier
from camera.formats import RawFrame
from camera.sources import Fault, Shot
from line_service.acquisition.seams import Survey, survey, travel_px

_MOST_NAMED_LOSSES = 32  # more lost frames than this are one gap
_MARGIN_MM, _LEAST_GAP_MM, _LEAST_SHEET_MM = 20, 25, 50
_LEAST_OVERLAP = 0.2  # of a frame, between those kept


@dataclass(frozen=True)
class Seen:
    """A sheet, or with `blind` the end of a stretch that was not seen."""

    position_mm: float
    first_s: float
    last_s: float
    fault: str | None = None
    blind: bool = False
    frames: list[RawFrame] = field(default_factory=list)
    tops_px: list[int] = field(default_factory=list)
    rows: int | None = None


class FramePerSheet:
    """For a camera that each sheet triggers."""

    def __init__(self) -> None:
        self._blind: str | None = "camera_start"
        self._last: Seen | None = None

    def fault(self, fault: Fault, position_mm: float, now_s: float, next_shot_s: float | None) -> list[Seen]:
        """`position_mm` is that of the shot that follows at `next_shot_s`, or else the belt's now."""
        if not 0 < fault.frames <= _MOST_NAMED_LOSSES or (next_shot_s and not self._last):
            self._blind = self._blind or fault.kind
            return []
        places = [(position_mm, now_s)] * fault.frames
        if next_shot_s and self._last:
            ends = (self._last.position_mm, self._last.last_s), (position_mm, next_shot_s)
            places = np.linspace(*ends, fault.frames + 2)[1:-1].tolist()
        return [each for place, at_s in places for each in self._note(Seen(place, at_s, at_s, fault.kind))]

    def shot(self, shot: Shot, position_mm: float) -> list[Seen]:
        return self._note(Seen(position_mm, shot.taken_s, shot.taken_s, frames=[shot.frame]))

    def _note(self, sheet: Seen) -> list[Seen]:
        gaps = [Seen(sheet.position_mm, sheet.first_s, sheet.first_s, self._blind, blind=True)] if self._blind else []
        self._blind, self._last = None, Seen(sheet.position_mm, sheet.first_s, sheet.last_s)
        return [*gaps, sheet]


@dataclass
class _Open:
    position_mm: float
    first_s: float
    start: int  # rows of the belt
    end: int
    fault: str | None


class Continuous:
    """For a free-running camera, which sees sheets anywhere, several at once, or none."""

    def __init__(self, calibration: Calibration, longest_mm: float) -> None:
        self._rectify, self._mm_per_px, self._longest_mm = Rectifier(calibration), calibration.mm_per_px, longest_mm
        self._frames: list[tuple[int, RawFrame]] = []  # each with the row of the belt at its top
        self._previous: tuple[Survey, float, float] | None = None  # the last frame, its top, and the belt's position
        self._scanned = 0  # rows of the belt
        self._sheet: _Open | None = None
        self._fault: str | None = None  # since the last frame

    def fault(self, fault: Fault, position_mm: float, now_s: float, next_shot_s: float | None) -> list[Seen]:
        self._fault = self._fault or fault.kind
        return []

    def shot(self, shot: Shot, position_mm: float) -> list[Seen]:
        current = survey(self._rectify(shot.frame.rgb()), self._previous[0].belt if self._previous else None)
        exact, height, fault, self._fault = 0.0, len(current.wood), self._fault, None
        if self._previous:
            expected = max(0, position_mm - self._previous[2]) / self._mm_per_px
            travel = travel_px(self._previous[0], current, expected)
            exact, fault = (
                self._previous[1] + (expected if travel is None else travel),
                fault or ("seam" if travel is None else None),
            )
        top, found = round(exact), list[Seen]()
        if not self._previous or top > self._scanned:
            fault = fault or ("frames_apart" if self._previous else "camera_start")
            found.append(Seen(position_mm, shot.taken_s, shot.taken_s, fault, blind=True))
            if self._sheet and (top > self._scanned + height or not current.wood[0]):
                self._sheet.fault = self._sheet.fault or fault
                found[:0] = self._close(shot.taken_s)
            elif self._sheet:
                self._sheet.end = top
            self._frames.clear()
        self._previous = current, exact, position_mm
        if self._sheet:
            self._sheet.fault = self._sheet.fault or fault
        while len(self._frames) >= 2 and top - self._frames[-2][0] <= (1 - _LEAST_OVERLAP) * height:
            self._frames.pop()  # its neighbours cover it, as when the belt is slow or stopped
        self._frames.append((top, shot.frame))

        rows, gap = top + np.flatnonzero(current.wood), _LEAST_GAP_MM / self._mm_per_px
        rows, self._scanned = rows[rows >= self._scanned], max(self._scanned, top + height)
        for run in np.split(rows, np.flatnonzero(np.diff(rows) > gap) + 1) if len(rows) else ():
            start = int(run[0])
            if self._sheet and start - self._sheet.end > gap:
                found += self._close(shot.taken_s)
            unseen_start = start - self._frames[0][0] < _MARGIN_MM / self._mm_per_px
            self._sheet = self._sheet or _Open(
                position_mm + (start - top) * self._mm_per_px,
                shot.taken_s,
                start,
                start,
                fault if unseen_start else None,
            )
            self._sheet.end = int(run[-1])
        if self._sheet and (self._sheet.end - self._sheet.start) * self._mm_per_px > self._longest_mm:
            self._sheet.fault = self._sheet.fault or "too_long"
        if self._sheet and self._scanned - self._sheet.end > gap:
            found += self._close(shot.taken_s)

        needed = (self._sheet.start if self._sheet and not self._sheet.fault else self._scanned) - gap
        while len(self._frames) > 1 and self._frames[1][0] <= needed:
            self._frames.pop(0)
        return found

    def _close(self, at_s: float) -> list[Seen]:
        sheet, self._sheet = self._sheet, None
        assert sheet
        if sheet.fault:
            return [Seen(sheet.position_mm, sheet.first_s, at_s, sheet.fault)]
        if (sheet.end - sheet.start) * self._mm_per_px < _LEAST_SHEET_MM:
            return []  # a scrap
        margin = math.floor(_MARGIN_MM / self._mm_per_px)
        start, end = max(sheet.start - margin, self._frames[0][0]), min(sheet.end + margin, self._scanned)
        used = [(top - start, frame) for top, frame in self._frames if top < end]
        return [
            Seen(
                sheet.position_mm,
                sheet.first_s,
                at_s,
                None,
                False,
                [frame for _, frame in used],
                [top for top, _ in used],
                end - start,
            )
        ]
