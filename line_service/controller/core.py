"""The life of a sheet from its capture to its outcome, as a state machine with no I/O and no clock of its own."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from line_service.messages import Blind, Capture, Failed, Fitted, Lease, Planned, Ready
from line_service.record import Record

# As shares of the travel time from camera to cutter:
_LEASE = 0.45
_SENDING = 0.05  # kept back for the commit and the link
_LEAST_USEFUL = 0.25  # a sheet with less left is given up, so that those behind it can still make it
_WAIT_FOR_TEMPLATES = 0.35  # a sheet that waited longer for a worker gets none

_TRIES = 2
_MOST_FRAME_BYTES = 140_000_000
_IDLE_FOR_S = 1  # a worker that has not asked for this long is not given work


@dataclass
class Entry:
    sighting: Capture | Blind
    frames: list[memoryview]
    product: str
    deadline_s: float
    refusal: str | None = None
    leases: dict[str, Lease] = field(default_factory=dict)
    held_by: str | None = None  # the lease that is running
    held_until_s: float = 0
    failure: str = "worker_lost"
    record: Record | None = None
    fitted: Fitted | None = None
    files: dict[str, memoryview] = field(default_factory=dict)

    def refuse(self, reason: str) -> None:
        self.refusal, self.frames, self.held_by, self.files = self.refusal or reason, [], None, {}


class Core:
    def __init__(self, boot: str, travel_s: float) -> None:
        self._boot, self._travel_s, self._leased = boot, travel_s, 0
        self.entries: deque[Entry] = deque()  # in belt order
        self._idle: dict[bytes, float] = {}  # workers, and when each last asked
        self._given: dict[bytes, tuple[str, float]] = {}  # each worker's last lease, and its end

    @property
    def waiting(self) -> int:
        return sum(bool(entry.frames) and not entry.held_by for entry in self.entries)

    def arrive(self, sighting: Capture | Blind, frames: list[memoryview], product: str, now_s: float) -> None:
        deadline_s = min(sighting.at_s, now_s) + (1 - _SENDING) * self._travel_s
        held_bytes = sum(len(frame) for entry in self.entries for frame in entry.frames)
        self.entries.append(entry := Entry(sighting, frames, product, deadline_s))
        if isinstance(sighting, Blind):
            entry.refuse(sighting.reason)
        elif sighting.fault:
            entry.refuse(sighting.fault)
        elif not frames or [len(frame) for frame in frames] != [layout.size_bytes for layout in sighting.layouts]:
            entry.refuse("bad_capture")
        elif held_bytes and held_bytes + sum(map(len, frames)) > _MOST_FRAME_BYTES:
            entry.refuse("overload")
        elif now_s > deadline_s:
            entry.refuse("late")

    def ready(self, worker: bytes, message: Ready, now_s: float) -> None:
        lease, until_s = self._given.get(worker, ("", 0))
        if message.last_lease == lease or now_s > until_s:  # or else it asked just before its lease reached it
            self._idle[worker] = now_s
            self._given.pop(worker, None)

    def result(self, message: Planned | Fitted | Failed, parts: list[memoryview]) -> None:
        entry = next((entry for entry in self.entries if message.lease in entry.leases), None)
        if not entry or entry.refusal:
            return
        holds = entry.held_by == message.lease
        if isinstance(message, Failed):
            entry.failure, entry.held_by = message.reason, None if holds else entry.held_by
        elif message.record.sheet_id != entry.sighting.identity.sheet_id:
            return
        elif isinstance(message, Planned) and not entry.record:  # the first result wins
            entry.record, entry.frames = message.record, []
            entry.held_by = message.lease if entry.leases[message.lease].templates else None
        elif isinstance(message, Fitted) and entry.record and holds and len(parts) == len(message.files):
            entry.fitted, entry.files, entry.held_by = message, dict(zip(message.files, parts, strict=True)), None

    def refuse_all(self, reason: str) -> None:
        for entry in self.entries:
            entry.refuse(reason)

    def tick(self, now_s: float, workers: bool) -> None:
        """Ends the leases and the sheets whose time is up. `workers` says whether there are any."""
        self._idle = {worker: at_s for worker, at_s in self._idle.items() if now_s - at_s < _IDLE_FOR_S}
        self._given = {worker: given for worker, given in self._given.items() if now_s < given[1]}
        for entry in self.entries:
            if entry.held_by and now_s > entry.held_until_s:
                entry.held_by = None
            hopeless = len(entry.leases) >= _TRIES or entry.deadline_s - now_s < _LEAST_USEFUL * self._travel_s
            if now_s > entry.deadline_s + _SENDING * self._travel_s:
                entry.refuse("late")
            elif hopeless and not entry.record and not entry.held_by:
                entry.refuse(entry.failure if entry.leases else "overload" if workers else "no_worker")

    def leases(self, now_s: float) -> Iterator[tuple[bytes, Lease, Entry]]:
        """The oldest sheets first, each to the worker that asked last."""
        for entry in self.entries:
            if self._idle and entry.frames and not entry.held_by and isinstance(entry.sighting, Capture):
                worker = max(self._idle, key=self._idle.__getitem__)
                del self._idle[worker]
                self._leased += 1
                left_s = min(_LEASE * self._travel_s, entry.deadline_s - now_s)
                prompt = now_s - entry.sighting.at_s < _WAIT_FOR_TEMPLATES * self._travel_s
                lease = Lease(
                    id=f"{self._boot}-{self._leased}",
                    capture=entry.sighting,
                    product=entry.product,
                    time_left_s=left_s,
                    templates=prompt,
                )
                entry.leases[lease.id], entry.held_by, entry.held_until_s = lease, lease.id, now_s + left_s
                self._given[worker] = lease.id, now_s + left_s
                yield worker, lease, entry

    def settled(self) -> Entry | None:
        """The first entry, if its outcome is known. Outcomes are stored strictly in belt order."""
        first = self.entries[0] if self.entries else None
        return first if first and (first.refusal or (first.record and not first.held_by)) else None

    def stored(self) -> None:
        self.entries.popleft()
