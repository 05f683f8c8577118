"""From a triggered camera's frames and faults to sheets."""

import numpy as np

from camera.sources import Fault, Shot
from line_service.acquisition.seen import Seen
from line_service.domain.codes import Reason

_MOST_NAMED_LOSSES = 32  # more lost frames than this are one gap


class FramePerSheet:
    """For a camera that each sheet triggers. A lost frame is then a sheet that was not inspected."""

    def __init__(self) -> None:
        self._blind: Reason | None = Reason.CAMERA_START  # why, while sheets may be passing uncounted
        self._last: tuple[float, float] | None = None  # the position and time of the last sheet

    def fault(self, fault: Fault, position_mm: float, now_s: float, next_shot_s: float | None) -> list[Seen]:
        """`position_mm` is that of the shot that follows at `next_shot_s`, or else the belt's now."""
        countable = 0 < fault.frames <= _MOST_NAMED_LOSSES
        if not countable or (next_shot_s and not self._last):
            self._blind = self._blind or Reason(fault.kind)
            return []
        places = [(position_mm, now_s)] * fault.frames
        if next_shot_s and self._last:  # they lay evenly between their neighbours
            places = np.linspace(self._last, (position_mm, next_shot_s), fault.frames + 2)[1:-1].tolist()
        found = []
        for place_mm, at_s in places:
            found += self._note(Seen(place_mm, at_s, at_s, Reason(fault.kind)))
        return found

    def shot(self, shot: Shot, position_mm: float) -> list[Seen]:
        return self._note(Seen(position_mm, shot.taken_s, shot.taken_s, frames=[shot.frame]))

    def _note(self, sheet: Seen) -> list[Seen]:
        """The sheet, after the blind stretch that it ends, if there was one."""
        gaps = [Seen(sheet.position_mm, sheet.first_s, sheet.first_s, self._blind, blind=True)] if self._blind else []
        self._blind = None
        self._last = sheet.position_mm, sheet.last_s
        return [*gaps, sheet]
