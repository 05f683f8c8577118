"""The controller's end of its talk with the camera and the workers."""

import secrets

from line_service.controller.catalogue import Catalogue
from line_service.controller.core import Core
from line_service.controller.dirt import DirtWatch
from line_service.controller.ledger import Ledger
from line_service.messages import (
    TO_CONTROLLER,
    BeltState,
    Blind,
    Blob,
    CameraStatus,
    Capture,
    Fetch,
    Load,
    Pulse,
    Ready,
    ToController,
)
from line_service.settings import Settings
from line_service.wire import Letter, Wire

_PULSE_S, _CAMERA_ALIVE_S = 0.1, 3


class Stations:
    def __init__(self, settings: Settings, catalogue: Catalogue, ledger: Ledger, dirt: DirtWatch) -> None:
        self._catalogue, self._ledger, self._dirt, self._travel_s = catalogue, ledger, dirt, settings.travel_s
        self._boot = secrets.token_hex(6)
        self.wire = Wire(settings.controller_endpoint(), settings.keys, TO_CONTROLLER, listen=True)
        self.core, self.accepting = Core(self._boot, settings.travel_s), True
        self._camera: tuple[bytes, CameraStatus, float] | None = None
        self._workers: dict[bytes, tuple[int, float]] = {}  # each one's metrics port, and when it was last heard
        self._session, self._received = ledger.bookmark.session, ledger.bookmark.sequence
        self._pulse: Pulse | None = None

    def camera(self, now_s: float) -> CameraStatus | None:
        return self._camera[1] if self._camera and now_s - self._camera[2] < _CAMERA_ALIVE_S else None

    def worker_ports(self, now_s: float) -> list[int]:
        self._workers = {
            peer: each for peer, each in self._workers.items() if now_s - each[1] < max(2, self._travel_s / 2)
        }
        return [port for port, _ in self._workers.values()]

    def hear(self, letter: Letter[ToController], now_s: float) -> None:
        peer, message, parts = letter
        if isinstance(message, CameraStatus):
            if message.session != self._session:
                bookmark = self._ledger.bookmark
                self._session, self._received = (
                    message.session,
                    bookmark.sequence if bookmark.session == message.session else 0,
                )
            self._camera = peer, message, now_s
        elif isinstance(message, Capture | Blind):
            in_turn = message.sequence == self._received + 1 or not self._received
            if self.accepting and in_turn and (message.session, message.boot) == (self._session, self._boot):
                self._received = message.sequence
                self.core.arrive(message, parts, self._catalogue.key, now_s)
        elif isinstance(message, Ready):
            if message.product:
                self._workers[peer] = message.metrics_port, now_s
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
            known = {"dirt_px": self._dirt.suspects_px, "taken": self._ledger.taken.boxes}
            self.wire.send(lease.model_copy(update=known), entry.frames, worker)

    def pulse(self, now_s: float, cutter_alive: bool, hold_infeed: bool, belt: tuple[BeltState, float] | None) -> None:
        """At once when there is news, and otherwise as a heartbeat."""
        if not self._camera:
            return
        workers, bookmark = len(self.worker_ports(now_s)), self._ledger.bookmark
        pulse = Pulse(
            boot=self._boot,
            clock_s=now_s,
            received=self._received,
            stored=bookmark.sequence if bookmark.session == self._session else 0,
            ready=bool(workers) and cutter_alive,
            room=0 if hold_infeed or not workers else 2 * workers + 1,
            belt=belt[0] if belt else None,
            belt_age_s=now_s - belt[1] if belt else 0,
        )
        last = self._pulse
        if not last or (last.stored, last.belt) != (pulse.stored, pulse.belt) or now_s - last.clock_s > _PULSE_S:
            self._pulse = pulse
            self.wire.send(pulse, peer=self._camera[0])
