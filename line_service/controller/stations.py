"""The controller's end of its talk with the camera and the workers."""

import secrets
from typing import NamedTuple

from line_service.config.settings import Settings
from line_service.controller.core import Core
from line_service.controller.ledger import Ledger
from line_service.controller.repeats import RepeatTracker
from line_service.domain.belt import BeltState
from line_service.store.catalogue import Catalogue
from line_service.transport import messages
from line_service.transport.messages import Blind, Blob, CameraStatus, Capture, Fetch, Load, Pulse, Ready
from line_service.transport.wire import Letter, Wire

_PULSE_S = 0.1
_CAMERA_ALIVE_S = 3
_LEAST_WORKER_ALIVE_S = 2


class _Camera(NamedTuple):
    peer: bytes
    status: CameraStatus
    heard_s: float


class _Worker(NamedTuple):
    metrics_port: int
    heard_s: float


class Stations:
    """Turns messages into calls on the `core`, and its decisions into messages."""

    def __init__(self, settings: Settings, catalogue: Catalogue, ledger: Ledger, repeats: RepeatTracker) -> None:
        self._catalogue = catalogue
        self._ledger = ledger
        self._repeats = repeats
        self._worker_alive_s = max(_LEAST_WORKER_ALIVE_S, settings.travel_s / 2)  # a busy one is silent for a lease
        self._boot = secrets.token_hex(6)
        self.wire = Wire(settings.controller_endpoint(), settings.keys, messages.TO_CONTROLLER, listen=True)
        self.core = Core(self._boot, settings.travel_s)
        self.accepting = True
        self._camera: _Camera | None = None
        self._workers: dict[bytes, _Worker] = {}
        self._session = ledger.bookmark.session
        self._received = ledger.bookmark.sequence
        self._pulse: Pulse | None = None

    def camera(self, now_s: float) -> CameraStatus | None:
        return self._camera.status if self._camera and now_s - self._camera.heard_s < _CAMERA_ALIVE_S else None

    def worker_ports(self, now_s: float) -> list[int]:
        """One for each worker that is alive."""
        oldest_s = now_s - self._worker_alive_s
        self._workers = {peer: worker for peer, worker in self._workers.items() if worker.heard_s > oldest_s}
        return [worker.metrics_port for worker in self._workers.values()]

    def hear(self, letter: Letter[messages.ToController], now_s: float) -> None:
        peer, message, parts = letter
        if isinstance(message, CameraStatus):
            if message.session != self._session:
                self._session = message.session
                self._received = self._stored()
            self._camera = _Camera(peer, message, now_s)
        elif isinstance(message, Capture | Blind):
            in_turn = message.sequence == self._received + 1 or not self._received
            if self.accepting and in_turn and (message.session, message.boot) == (self._session, self._boot):
                self._received = message.sequence
                self.core.arrive(message, parts, self._catalogue.key, now_s)
        elif isinstance(message, Ready):
            if message.product:
                self._workers[peer] = _Worker(message.metrics_port, now_s)
            if message.product == self._catalogue.key:
                self.core.ready(peer, message, now_s)
            else:
                self.wire.send(Load(product=self._catalogue.key), peer=peer)
        elif isinstance(message, Fetch):
            self.wire.send(Blob(key=message.key), [self._catalogue.content(message.key)], peer)
        else:
            self.core.result(message, parts)

    def lease(self, now_s: float) -> None:
        self.core.tick(now_s, bool(self.worker_ports(now_s)))
        for worker, lease, entry in self.core.leases(now_s):
            known = {"repeats_px": self._repeats.suspects_px, "used_stock": self._ledger.allocator.used}
            self.wire.send(lease.model_copy(update=known), entry.frames, worker)

    def pulse(self, now_s: float, cutter_alive: bool, hold_infeed: bool, belt: tuple[BeltState, float] | None) -> None:
        """At once when there is news, and otherwise as a heartbeat."""
        if not self._camera:
            return
        workers = len(self.worker_ports(now_s))
        pulse = Pulse(
            boot=self._boot,
            clock_s=now_s,
            received=self._received,
            stored=self._stored(),
            ready=bool(workers) and cutter_alive,
            room=0 if hold_infeed or not workers else 2 * workers + 1,
            belt=belt[0] if belt else None,
            belt_age_s=now_s - belt[1] if belt else 0,
        )
        last = self._pulse
        if not last or (last.stored, last.belt) != (pulse.stored, pulse.belt) or now_s - last.clock_s > _PULSE_S:
            self._pulse = pulse
            self.wire.send(pulse, peer=self._camera.peer)

    def _stored(self) -> int:
        """How far the camera's present session is stored."""
        bookmark = self._ledger.bookmark
        return bookmark.sequence if bookmark.session == self._session else 0
