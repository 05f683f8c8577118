"""The camera process's loop."""

import time
from dataclasses import replace

import structlog

from camera.sources import Fault, Shot, Source
from line_service.acquisition.assembler import Continuous, FramePerSheet, Seen
from line_service.acquisition.odometer import Odometer
from line_service.acquisition.sources import new_run, open_source, pictures_of, read_belt
from line_service.acquisition.uplink import Uplink
from line_service.messages import TO_CAMERA, CameraStatus
from line_service.monitoring.stations import CameraMetrics
from line_service.record import Identity
from line_service.service import Service
from line_service.settings import Settings
from line_service.wire import Wire

_TURN_S, _STATUS_EVERY_S, _DRAIN_S = 0.02, 0.25, 2.8
_MOST_IO_ERRORS = 2  # in a row; some producers recover only in a new process

log = structlog.get_logger()


class Acquisition:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._camera = settings, settings.camera
        calibration, continuous = self._camera.calibrated(), self._camera.mode == "continuous"
        self._assembler = Continuous(calibration, self._camera.longest_sheet_mm) if continuous else FramePerSheet()
        self._wire = Wire(settings.controller_endpoint(), settings.keys, TO_CAMERA, listen=False)
        self._uplink = Uplink(self._wire, self._camera.buffer_mb * 10**6, settings.travel_s)
        self._odometer, self._metrics = Odometer(self._camera), CameraMetrics()
        self._run = ""
        self._last: Identity | None = None
        self._fault: Fault | None = None
        self._status_s, self._frame_s, self._io_errors = 0.0, time.monotonic(), 0

    def run(self, service: Service) -> None:
        if self._camera.simulated:
            pictures_of(self._camera)(0)  # a bad folder is refused now
            # A simulated belt waits for the line to be ready. Once moving, it waits for nothing.
            while not read_belt(self._settings.data_dir) and not (self._uplink.pulse and self._uplink.pulse.ready):
                if not service.running():
                    return self._wire.close()
                self._talk(_TURN_S)
        source, self._run = open_source(self._settings)
        self._turn(source)  # before telling the watchdog, so that a refused setting counts as a failure to start
        while service.running() and self._io_errors < _MOST_IO_ERRORS:
            self._turn(source)
        until_s = time.monotonic() + _DRAIN_S
        while len(self._uplink) and time.monotonic() < until_s:
            self._talk(_TURN_S)
        self._wire.close()
        source.close()
        if self._io_errors >= _MOST_IO_ERRORS:
            raise SystemExit(1)
        return None

    def _turn(self, source: Source) -> None:
        pulse = self._uplink.pulse
        if (
            self._camera.simulated
            and not self._camera.belt.sheets_per_s
            and (not pulse or len(self._uplink) >= pulse.room)
        ):
            return self._talk(_TURN_S)
        events = source.read(_TURN_S)
        self._talk(0)  # first, for what the PLC said while the frame was taken
        if not events and self._silent():
            events = [Fault("silence")]
            source.close()
        shot = next((event for event in events if isinstance(event, Shot)), None)
        at_s = shot.taken_s if shot else time.monotonic()
        position_mm = shot.position_mm if shot and shot.position_mm is not None else self._odometer.position_mm(at_s)
        for event in events:
            if isinstance(event, Shot):
                self._metrics.frames.inc()
                self._fault, self._io_errors, self._frame_s = None, 0, time.monotonic()
                found = self._assembler.shot(event, position_mm)
            else:
                self._count(event)
                found = self._assembler.fault(event, position_mm, at_s, shot.taken_s if shot else None)
            for seen in found:
                self._identify(seen)
        return self._uplink.flush(time.monotonic())

    def _silent(self) -> bool:
        now_s = time.monotonic()
        running, self_timed = self._odometer.running(now_s), self._camera.genicam.trigger in ("free", "software")
        if self._camera.simulated or not (self_timed if running is None else running):
            self._frame_s = now_s
            self._fault = None if self._fault and self._fault.kind == "silence" else self._fault
        return now_s - self._frame_s > self._camera.silence_s

    def _count(self, fault: Fault) -> None:
        self._metrics.faults.labels(fault.kind).inc(max(fault.frames, 1))
        if fault.frames or not self._fault or self._fault.kind != fault.kind:
            log.warning("camera_fault", kind=fault.kind, frames=fault.frames, detail=fault.detail)
        self._fault, self._frame_s = None if fault.frames else fault, time.monotonic()
        self._io_errors += fault.kind == "io_error"

    def _identify(self, seen: Seen) -> None:
        last, plc_id = self._last, self._odometer.plc_id(seen.first_s)
        if not seen.blind and last and last.run == self._run and round(seen.position_mm) <= last.position_mm:
            self._run = new_run()  # the counter began again, and no two sheets may share an id
        identity = Identity(run=self._run, position_mm=round(seen.position_mm), plc_id=plc_id)
        if not seen.blind:
            repeated = plc_id and last and last.plc_id == plc_id
            if not seen.fault and (repeated or not self._odometer.knows(seen.first_s)):
                seen = replace(seen, fault="no_identity", frames=[])
            self._last = identity
        self._uplink.add(seen, identity)

    def _talk(self, timeout_s: float) -> None:
        for _, pulse, _ in self._wire.receive(timeout_s):
            self._uplink.hear(pulse, time.monotonic())
            if pulse.belt:
                self._odometer.hear(pulse.belt, self._uplink.local_s(pulse.clock_s - pulse.belt_age_s))
        if (now_s := time.monotonic()) - self._status_s > _STATUS_EVERY_S:
            self._status_s, fault = now_s, self._fault
            if (
                fault and fault.kind != "silence" and now_s - self._frame_s > 3
            ):  # it is raised each second while it lasts
                self._fault = fault = None
            kind, detail = (fault.kind, fault.detail) if fault else (None, "")
            self._wire.send(
                CameraStatus(session=self._uplink.session, fault=kind, detail=detail, metrics_port=self._metrics.port)
            )
            self._metrics.held.set(self._uplink.held_bytes)
        self._uplink.flush(now_s)
