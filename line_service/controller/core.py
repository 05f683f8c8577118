"""The life of a sheet from its capture to its outcome, as a state machine with no I/O and no clock of its own."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from line_service.domain.codes import Reason
from line_service.domain.files import SHEET_FILE
from line_service.domain.plan import Plan
from line_service.transport.messages import Blind, Capture, Failed, Fitted, Lease, Planned, Ready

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
    """A sighting that is not yet stored, and all that has happened to it."""

    sighting: Capture | Blind
    frames: list[memoryview]
    product: str
    deadline_s: float
    refusal: Reason | None = None
    leases: dict[str, Lease] = field(default_factory=dict)
    held_by: str | None = None  # the lease that is running
    held_until_s: float = 0
    failure: Reason = Reason.WORKER_LOST  # why its last lease came to nothing
    planned: Planned | None = None
    fitted: Fitted | None = None
    files: dict[str, memoryview] = field(default_factory=dict)

    def refuse(self, reason: Reason) -> None:
        """The first reason stands."""
        self.refusal = self.refusal or reason
        self.frames = []
        self.held_by = None
        self.files = {}


class _Given(NamedTuple):
    lease: str
    until_s: float


class Core:
    """Decides which worker gets which sheet, and when a sheet's outcome is settled."""

    def __init__(self, boot: str, travel_s: float) -> None:
        self.entries: deque[Entry] = deque()  # in belt order
        self._boot = boot
        self._travel_s = travel_s
        self._leased = 0
        self._idle: dict[bytes, float] = {}  # workers, and when each last asked
        self._given: dict[bytes, _Given] = {}  # each worker's last lease

    @property
    def waiting(self) -> int:
        return sum(bool(entry.frames) and not entry.held_by for entry in self.entries)

    def arrive(self, sighting: Capture | Blind, frames: list[memoryview], product: str, now_s: float) -> None:
        deadline_s = min(sighting.at_s, now_s) + (1 - _SENDING) * self._travel_s
        held_bytes = sum(len(frame) for entry in self.entries for frame in entry.frames)
        entry = Entry(sighting, frames, product, deadline_s)
        self.entries.append(entry)
        if isinstance(sighting, Blind):
            entry.refuse(sighting.reason)
        elif sighting.fault:
            entry.refuse(sighting.fault)
        elif not frames or [len(frame) for frame in frames] != [layout.size_bytes for layout in sighting.layouts]:
            entry.refuse(Reason.BAD_CAPTURE)
        elif held_bytes and held_bytes + sum(map(len, frames)) > _MOST_FRAME_BYTES:
            entry.refuse(Reason.OVERLOAD)
        elif now_s > deadline_s:
            entry.refuse(Reason.LATE)

    def ready(self, worker: bytes, message: Ready, now_s: float) -> None:
        given = self._given.get(worker, _Given("", 0))
        asked_before_its_lease_came = message.last_lease != given.lease and now_s <= given.until_s
        if not asked_before_its_lease_came:
            self._idle[worker] = now_s
            self._given.pop(worker, None)

    def result(self, message: Planned | Fitted | Failed, parts: list[memoryview]) -> None:
        entry = next((entry for entry in self.entries if message.lease in entry.leases), None)
        if not entry or entry.refusal:
            return
        holds = entry.held_by == message.lease
        if isinstance(message, Failed):
            entry.failure = message.reason
            if holds:
                entry.held_by = None
        elif message.sheet_id != entry.sighting.identity.sheet_id:
            return
        elif isinstance(message, Planned) and not entry.planned:  # the first result wins
            entry.planned = message
            entry.frames = []
            entry.files = {SHEET_FILE: parts[0]} if parts else {}
            more_to_come = isinstance(message.verdict, Plan) and entry.leases[message.lease].templates
            entry.held_by = message.lease if more_to_come else None
        elif isinstance(message, Fitted) and entry.planned and holds and len(parts) == len(message.files):
            entry.fitted = message
            entry.files = dict(zip(message.files, parts, strict=True))
            entry.held_by = None

    def refuse_all(self, reason: Reason) -> None:
        for entry in self.entries:
            entry.refuse(reason)

    def tick(self, now_s: float, workers: bool) -> None:
        """Ends the leases and the sheets whose time is up. `workers` says whether there are any."""
        self._idle = {worker: at_s for worker, at_s in self._idle.items() if now_s - at_s < _IDLE_FOR_S}
        self._given = {worker: given for worker, given in self._given.items() if now_s < given.until_s}
        never_leased = Reason.OVERLOAD if workers else Reason.NO_WORKER
        for entry in self.entries:
            if entry.held_by and now_s > entry.held_until_s:
                entry.held_by = None
            hopeless = len(entry.leases) >= _TRIES or entry.deadline_s - now_s < _LEAST_USEFUL * self._travel_s
            if now_s > entry.deadline_s + _SENDING * self._travel_s:
                entry.refuse(Reason.LATE)
            elif hopeless and not entry.planned and not entry.held_by:
                entry.refuse(entry.failure if entry.leases else never_leased)

    def leases(self, now_s: float) -> Iterator[tuple[bytes, Lease, Entry]]:
        """The oldest sheets first, each to the worker that asked last."""
        for entry in self.entries:
            if self._idle and entry.frames and not entry.held_by and isinstance(entry.sighting, Capture):
                worker = max(self._idle, key=self._idle.__getitem__)
                del self._idle[worker]
                self._leased += 1
                lease = Lease(
                    id=f"{self._boot}-{self._leased}",
                    capture=entry.sighting,
                    product=entry.product,
                    time_left_s=min(_LEASE * self._travel_s, entry.deadline_s - now_s),
                    templates=now_s - entry.sighting.at_s < _WAIT_FOR_TEMPLATES * self._travel_s,
                )
                entry.leases[lease.id] = lease
                entry.held_by = lease.id
                entry.held_until_s = now_s + lease.time_left_s
                self._given[worker] = _Given(lease.id, entry.held_until_s)
                yield worker, lease, entry

    def settled(self) -> Entry | None:
        """The first entry, if its outcome is known. Outcomes are stored strictly in belt order."""
        if not self.entries:
            return None
        first = self.entries[0]
        return first if first.refusal or (first.planned and not first.held_by) else None

    def stored(self) -> None:
        self.entries.popleft()
