"""Keeps each sighting, and sends it again, until the controller has stored its outcome."""

import secrets
from collections import deque
from dataclasses import dataclass

from camera.formats import RawFrame
from line_service.acquisition.assembler import Seen
from line_service.messages import Blind, Capture, Pulse
from line_service.record import Identity
from line_service.wire import Wire

_WINDOW = 64  # sightings that the controller may hold unstored
_MOST_HELD = 10_000  # sheets beyond these become one gap
_RESEND_S = 2


@dataclass
class _Held:
    message: Capture | Blind
    frames: list[RawFrame]


class Uplink:
    def __init__(self, wire: Wire[Pulse], budget_bytes: int, travel_s: float) -> None:
        self.session = secrets.token_hex(8)
        self.pulse: Pulse | None = None
        self._wire, self._budget_bytes, self._travel_s = wire, budget_bytes, travel_s
        self._held: deque[_Held] = deque()
        self._count, self._sent, self._progress_s = 0, 0, 0.0
        self._offsets_s: deque[float] = deque(maxlen=50)

    def __len__(self) -> int:
        return len(self._held)

    @property
    def held_bytes(self) -> int:
        return sum(frame.data.size for held in self._held for frame in held.frames)

    def add(self, seen: Seen, identity: Identity) -> None:
        if full := len(self._held) >= _MOST_HELD:
            self._count -= 1
            self._held.pop()
        self._count += 1
        common = {"session": self.session, "sequence": self._count, "at_s": seen.last_s, "identity": identity}
        if full:
            common["identity"] = identity.model_copy(update={"position_mm": identity.position_mm + 1})  # this sheet too
        if seen.blind or full:
            self._held.append(_Held(Blind.model_validate(common | {"reason": "backlog" if full else seen.fault}), []))
            return
        parts = {"layouts": [frame.layout for frame in seen.frames], "tops_px": seen.tops_px, "rows": seen.rows}
        self._held.append(_Held(Capture.model_validate(common | parts | {"fault": seen.fault}), seen.frames))
        excess = self.held_bytes - self._budget_bytes
        for held in self._held:  # the oldest first, as they are the least likely to be in time
            if held.frames and (excess > 0 or held.message.at_s < seen.last_s - self._travel_s):
                excess -= sum(frame.data.size for frame in held.frames)
                held.message, held.frames = held.message.model_copy(update={"fault": "backlog", "layouts": []}), []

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
            self._sent, self._progress_s = self.pulse.received, now_s
        for _, held in zip(range(_WINDOW), self._held, strict=False):
            if held.message.sequence > self._sent:
                timed = held.message.model_copy(
                    update={"boot": self.pulse.boot, "at_s": held.message.at_s + max(self._offsets_s)}
                )
                if not self._wire.send(timed, [frame.data for frame in held.frames]):
                    return
                self._sent = held.message.sequence
