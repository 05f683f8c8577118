"""From a free-running camera's frames and faults to sheets, and to the stretches of belt that were not seen.

Everything is counted in rows of the belt, as if it were one endless picture. Each frame adds the rows that are new,
and those drive a machine with three states:

    state     event                                next state
    BETWEEN   wood                                 ON_SHEET, or SPOILT if its start may have been missed
    ON_SHEET  a fault, or too great a length       SPOILT
    ON_SHEET  enough bare belt                     BETWEEN, giving the sheet with its frames
    SPOILT    enough bare belt, or a long loss     BETWEEN, giving the sheet with its fault
"""

import math
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from camera.calibration.model import Calibration, Rectifier
from camera.formats import RawFrame
from camera.sources import Fault, Shot
from line_service.acquisition.seams import FrameProfile, profile_of, travel_px
from line_service.acquisition.seen import Seen
from line_service.domain.codes import Reason

_MARGIN_MM = 20  # of belt, kept before and after a sheet
_LEAST_GAP_MM = 25  # between two sheets
_LEAST_SHEET_MM = 50  # anything shorter is a scrap
_LEAST_OVERLAP = 0.2  # of a frame, between those kept


class _State(Enum):
    BETWEEN = auto()
    ON_SHEET = auto()
    SPOILT = auto()


class _View(NamedTuple):
    """One frame, placed on the belt."""

    profile: FrameProfile
    exact_top: float
    position_mm: float
    taken_s: float

    @property
    def top(self) -> int:
        return round(self.exact_top)

    @property
    def height(self) -> int:
        return len(self.profile.wood)


@dataclass
class _Passing:
    """The sheet under the camera, from its first row of wood to its last so far."""

    position_mm: float = 0
    first_s: float = 0
    start: int = 0
    end: int = 0
    fault: Reason | None = None


class _KeptFrames:
    """The fewest frames that cover the belt since a given row, each with the row at its top."""

    def __init__(self) -> None:
        self.frames: list[tuple[int, RawFrame]] = []

    @property
    def first_row(self) -> int:
        return self.frames[0][0]

    def add(self, view: _View, frame: RawFrame) -> None:
        while len(self.frames) >= 2 and view.top - self.frames[-2][0] <= (1 - _LEAST_OVERLAP) * view.height:
            self.frames.pop()  # its neighbours cover it, as when the belt is slow or stopped
        self.frames.append((view.top, frame))

    def drop_before(self, row: float) -> None:
        while len(self.frames) > 1 and self.frames[1][0] <= row:
            self.frames.pop(0)


class Continuous:
    """For a free-running camera, which sees sheets anywhere, several at once, or none."""

    def __init__(self, calibration: Calibration, longest_mm: float) -> None:
        self._rectify = Rectifier(calibration)
        self._mm_per_px = calibration.mm_per_px
        self._taught = calibration.empty_belt
        self._longest_mm = longest_mm
        self._gap_px = _LEAST_GAP_MM / calibration.mm_per_px
        self._state = _State.BETWEEN
        self._sheet = _Passing()
        self._kept = _KeptFrames()
        self._previous: _View | None = None
        self._rows_seen = 0
        self._fault: Reason | None = None  # since the last frame

    @property
    def frames_held(self) -> int:
        return len(self._kept.frames)

    def fault(self, fault: Fault, position_mm: float, now_s: float, next_shot_s: float | None) -> list[Seen]:
        """What it cost shows only when the next frame is placed."""
        self._fault = self._fault or Reason(fault.kind)
        return []

    def shot(self, shot: Shot, position_mm: float) -> list[Seen]:
        view, fault = self._place(shot, position_mm)
        found = []
        if not self._previous or view.top > self._rows_seen:
            fault = fault or (Reason.FRAMES_APART if self._previous else Reason.CAMERA_START)
            found += self._on_blind_stretch(view, fault)
        if fault:
            self._spoil(fault)
        self._previous = view
        self._kept.add(view, shot.frame)
        for first, last in self._new_runs_of_wood(view):
            found += self._on_bare_belt(first, view)
            self._on_wood(first, last, view, fault)
        if (self._sheet.end - self._sheet.start) * self._mm_per_px > self._longest_mm:
            self._spoil(Reason.TOO_LONG)
        found += self._on_bare_belt(self._rows_seen, view)

        needed = self._sheet.start if self._state is _State.ON_SHEET else self._rows_seen
        self._kept.drop_before(needed - self._gap_px)
        return found

    def _place(self, shot: Shot, position_mm: float) -> tuple[_View, Reason | None]:
        """Where the frame lies on the belt, and what went wrong since the one before."""
        previous, fault = self._previous, self._fault
        self._fault = None
        last_belt = previous.profile.belt if previous else None
        profile = profile_of(self._rectify(shot.frame.rgb()), self._taught, last_belt)
        if not previous:
            return _View(profile, 0, position_mm, shot.taken_s), fault
        expected_px = max(0, position_mm - previous.position_mm) / self._mm_per_px
        travel = travel_px(previous.profile, profile, expected_px)
        if travel is None:
            travel = expected_px
            fault = fault or Reason.SEAM
        return _View(profile, previous.exact_top + travel, position_mm, shot.taken_s), fault

    def _new_runs_of_wood(self, view: _View) -> list[tuple[int, int]]:
        """The first and last row of each, among the rows that no earlier frame showed."""
        rows = view.top + np.flatnonzero(view.profile.wood)
        rows = rows[rows >= self._rows_seen]
        self._rows_seen = max(self._rows_seen, view.top + view.height)
        runs = np.split(rows, np.flatnonzero(np.diff(rows) > self._gap_px) + 1)
        return [(int(run[0]), int(run[-1])) for run in runs if len(run)]

    def _on_blind_stretch(self, view: _View, fault: Reason) -> list[Seen]:
        found = []
        if self._state is not _State.BETWEEN:
            self._spoil(fault)
            may_go_on = view.profile.wood[0] and view.top <= self._rows_seen + view.height
            if may_go_on:
                self._sheet.end = view.top
            else:
                found += self._close(view.taken_s)
        self._kept.frames.clear()
        return [*found, Seen(view.position_mm, view.taken_s, view.taken_s, fault, blind=True)]

    def _on_wood(self, first: int, last: int, view: _View, fault: Reason | None) -> None:
        if self._state is _State.BETWEEN:
            self._state = _State.ON_SHEET
            self._sheet = _Passing(view.position_mm + (first - view.top) * self._mm_per_px, view.taken_s, first)
            start_unseen = first - self._kept.first_row < _MARGIN_MM / self._mm_per_px
            if fault and start_unseen:
                self._spoil(fault)
        self._sheet.end = last

    def _on_bare_belt(self, until_row: int, view: _View) -> list[Seen]:
        if self._state is _State.BETWEEN or until_row - self._sheet.end <= self._gap_px:
            return []
        return self._close(view.taken_s)

    def _spoil(self, fault: Reason) -> None:
        """A sheet keeps its first fault."""
        if self._state is _State.ON_SHEET:
            self._state = _State.SPOILT
            self._sheet.fault = fault

    def _close(self, at_s: float) -> list[Seen]:
        sheet, spoilt = self._sheet, self._state is _State.SPOILT
        self._state = _State.BETWEEN
        if spoilt:
            return [Seen(sheet.position_mm, sheet.first_s, at_s, sheet.fault)]
        if (sheet.end - sheet.start) * self._mm_per_px < _LEAST_SHEET_MM:
            return []
        margin_px = math.floor(_MARGIN_MM / self._mm_per_px)
        start = max(sheet.start - margin_px, self._kept.first_row)
        end = min(sheet.end + margin_px, self._rows_seen)
        used = [(top, frame) for top, frame in self._kept.frames if top < end]
        frames = [frame for _, frame in used]
        tops_px = [top - start for top, _ in used]
        return [Seen(sheet.position_mm, sheet.first_s, at_s, frames=frames, tops_px=tops_px, rows=end - start)]
