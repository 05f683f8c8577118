"""When and where a frame was taken. It may have waited in the driver's buffers since, for any length of time."""

import time
from collections import deque
from itertools import pairwise
from typing import Any, NamedTuple

from camera.sources.nodes import GenicamSettings, find_node
from configs import UserError

_LONGEST_UNWATCHED_S = 0.15  # a PLC holds a sheet's id for 0.2 s
_SLOWEST_LATCH_S = 0.02
_LATCH_TRIES = 3
_OLDEST_S = 600  # an older frame means that the buffer and the camera count on different clocks
_NS_PER_S = 1e9
_READINGS = 1000
_STILL_MM = 2  # a stopped belt may shake this far


class _ClockNodes(NamedTuple):
    latch: str
    value: str
    ticks_per_s: str  # where the camera lacks this, it counts nanoseconds


_CLOCKS = (
    _ClockNodes("TimestampLatch", "TimestampLatchValue", "GevTimestampTickFrequency"),
    _ClockNodes("GevTimestampControlLatch", "GevTimestampValue", "GevTimestampTickFrequency"),
    _ClockNodes("timestampControlLatch", "timestampValue", "timestampTickFrequency"),
)


class FrameClock:
    """Tells a frame's time on the monotonic clock, or None where that cannot be known."""

    def __init__(self, nodes: Any) -> None:
        self._nodes = nodes
        self._clock = next((each for each in _CLOCKS if find_node(nodes, each.latch)), None)
        self._empty_s = time.monotonic()

    def found_no_frame(self, asked_s: float) -> None:
        """Any frame that comes from now on arrived after `asked_s`."""
        self._empty_s = asked_s

    def taken_s(self, ticks: int, fetched_s: float) -> float | None:
        """By the camera's own clock. Without one, a frame that cannot have waited long counts as just taken."""
        if ticks and (by_clock_s := self._by_clock_s(ticks)) is not None:
            return min(by_clock_s, fetched_s)
        return fetched_s if fetched_s - self._empty_s <= _LONGEST_UNWATCHED_S else None

    def _by_clock_s(self, ticks: int) -> float | None:
        """The clock is read afresh for each frame, so its drift does not matter."""
        if not self._clock:
            return None
        latch, value, frequency = (find_node(self._nodes, name) for name in self._clock)
        ticks_per_s = (frequency and frequency.value) or _NS_PER_S
        for _ in range(_LATCH_TRIES):
            before_s = time.monotonic()
            latch.execute()
            after_s = time.monotonic()
            if after_s - before_s <= _SLOWEST_LATCH_S:
                age_s = (value.get_value(ignore_cache=True) - ticks) / ticks_per_s
                return (before_s + after_s) / 2 - age_s if 0 <= age_s <= _OLDEST_S else None
        return None


class _Reading(NamedTuple):
    at_s: float
    counts: int


class Encoder:
    """A counter in the camera that follows the belt."""

    def __init__(self, nodes: Any, settings: GenicamSettings) -> None:
        self._node = find_node(nodes, settings.encoder_node)
        if self._node is None:
            raise UserError(f"the camera has no node {settings.encoder_node}")
        self._latched = settings.encoder_chunk is not None
        self._mm_per_count = settings.encoder_mm_per_count
        self._readings: deque[_Reading] = deque(maxlen=_READINGS)

    def watch(self) -> None:
        """To be called often, for a counter that is not latched with each frame."""
        if not self._latched:
            before_s = time.monotonic()
            counts = self._node.get_value(ignore_cache=True)
            if time.monotonic() - before_s <= _SLOWEST_LATCH_S:
                self._readings.append(_Reading(before_s, counts))

    def position_mm(self, taken_s: float | None) -> float | None:
        """Of the frame whose buffer is in hand. None if the belt was not watched at that moment."""
        if self._latched:
            return float(self._node.value * self._mm_per_count)
        self.watch()
        for later, earlier in pairwise(reversed(self._readings)):
            if taken_s is not None and earlier.at_s <= taken_s <= later.at_s:
                return self._between(earlier, later, taken_s)
        return None

    def _between(self, earlier: _Reading, later: _Reading, at_s: float) -> float | None:
        moved_mm, span_s = (later.counts - earlier.counts) * self._mm_per_count, later.at_s - earlier.at_s
        began_again = moved_mm < -_STILL_MM
        unwatched = moved_mm > _STILL_MM and span_s > _LONGEST_UNWATCHED_S  # the belt may have stopped and started
        if began_again or unwatched:
            return None
        return earlier.counts * self._mm_per_count + moved_mm * (at_s - earlier.at_s) / span_s
