"""Keeps each sighting, and sends it again, until the controller has stored its outcome."""

import secrets
from collections import deque
from dataclasses import dataclass
from itertools import islice

from camera.formats import RawFrame
from line_service.acquisition.seen import Seen
from line_service.domain.codes import Reason
from line_service.domain.record import Identity
from line_service.transport.messages import Blind, Capture, Pulse
from line_service.transport.wire import Wire

_WINDOW = 64  # sightings that the controller may hold unstored
_MOST_HELD = 10_000  # sheets beyond these become one gap
_RESEND_S = 2


@dataclass
class _Held:
    message: Capture | Blind
    frames: list[RawFrame]

    @property
    def size_bytes(self) -> int:
        return sum(frame.data.size for frame in self.frames)


class Uplink:
    """The camera's numbered account of the belt. Its length is the number of sightings not yet stored."""

    def __init__(self, wire: Wire[Pulse], budget_bytes: int, travel_s: float) -> None:
        self.session = secrets.token_hex(8)
        self.pulse: Pulse | None = None
        self._wire = wire
        self._budget_bytes = budget_bytes
        self._travel_s = travel_s
        self._held: deque[_Held] = deque()
        self._count = 0
        self._sent = 0  # the number of the last sighting sent
        self._progress_s = 0.0  # when the controller last kept up
        self._offsets_s: deque[float] = deque(maxlen=50)  # of the controller's clock from ours

    def __len__(self) -> int:
        return len(self._held)

    @property
    def held_bytes(self) -> int:
        return sum(held.size_bytes for held in self._held)

    def add(self, seen: Seen, identity: Identity) -> None:
        if len(self._held) >= _MOST_HELD:  # the last entry becomes a gap that takes in this sheet too
            self._held.pop()
            beyond = identity.model_copy(update={"position_mm": identity.position_mm + 1})
            self._hold_blind(Reason.BACKLOG, seen, beyond)
            return
        self._count += 1
        if seen.blind and seen.fault:
            self._hold_blind(seen.fault, seen, identity)
            return
        capture = Capture(
            session=self.session,
            sequence=self._count,
            at_s=seen.last_s,
            identity=identity,
            fault=seen.fault,
            layouts=[frame.layout for frame in seen.frames],
            tops_px=seen.tops_px,
            rows=seen.rows,
        )
        self._held.append(_Held(capture, seen.frames))
        self._shed_frames(too_old_s=seen.last_s - self._travel_s)

    def _hold_blind(self, reason: Reason, seen: Seen, identity: Identity) -> None:
        blind = Blind(session=self.session, sequence=self._count, at_s=seen.last_s, identity=identity, reason=reason)
        self._held.append(_Held(blind, []))

    def _shed_frames(self, too_old_s: float) -> None:
        """Drops pixels and keeps headers: the oldest first, as they are the least likely to be in time."""
        excess_bytes = self.held_bytes - self._budget_bytes
        for held in self._held:
            if held.frames and (excess_bytes > 0 or held.message.at_s < too_old_s):
                excess_bytes -= held.size_bytes
                held.message = held.message.model_copy(update={"fault": Reason.BACKLOG, "layouts": []})
                held.frames = []

    def hear(self, pulse: Pulse, now_s: float) -> None:
        if not self.pulse or pulse.boot != self.pulse.boot:
            self._offsets_s.clear()
            self._sent = pulse.received
        if not self.pulse or pulse.received != self.pulse.received or pulse.received >= self._sent:
            self._progress_s = now_s
        # A late pulse makes the controller's clock seem early, and a sheet older: never younger.
        self._offsets_s.append(pulse.clock_s - now_s)
        self.pulse = pulse
        while self._held and self._held[0].message.sequence <= pulse.stored:
            self._held.popleft()

    def local_s(self, controller_s: float) -> float:
        return controller_s - max(self._offsets_s)

    def flush(self, now_s: float) -> None:
        if not self.pulse:
            return
        if now_s - self._progress_s > _RESEND_S:
            self._sent = self.pulse.received
            self._progress_s = now_s
        for held in islice(self._held, _WINDOW):
            if held.message.sequence <= self._sent:
                continue
            on_its_clock = {"boot": self.pulse.boot, "at_s": held.message.at_s + max(self._offsets_s)}
            if not self._wire.send(held.message.model_copy(update=on_its_clock), [frame.data for frame in held.frames]):
                return
            self._sent = held.message.sequence
