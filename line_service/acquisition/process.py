"""The camera process's loop."""

import time
from dataclasses import replace

import structlog

from camera.sources import Fault, Shot, Source
from line_service.acquisition.continuous import Continuous
from line_service.acquisition.odometer import Odometer
from line_service.acquisition.seen import Seen
from line_service.acquisition.sources import new_run, open_source, pictures_of, read_belt
from line_service.acquisition.triggered import FramePerSheet
from line_service.acquisition.uplink import Uplink
from line_service.config.settings import Settings
from line_service.domain.codes import Reason
from line_service.domain.record import Identity
from line_service.monitoring.stations import CameraMetrics
from line_service.runtime.service import Service
from line_service.transport.messages import TO_CAMERA, CameraStatus
from line_service.transport.wire import Wire

_TURN_S = 0.02
_STATUS_EVERY_S = 0.25
_DRAIN_S = 2.8
_FAULT_LASTS_S = 3  # a source raises its fault again each second while it lasts
_MOST_IO_ERRORS = 2  # in a row; some producers recover only in a new process

log = structlog.get_logger()


class Acquisition:
    """Reads the camera, gives each sheet and blind stretch its identity, and passes them to the controller."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._camera = camera = settings.camera
        calibration = camera.calibrated()
        continuous = camera.mode == "continuous"
        self._assembler = Continuous(calibration, camera.longest_sheet_mm) if continuous else FramePerSheet()
        self._wire = Wire(settings.controller_endpoint(), settings.keys, TO_CAMERA, listen=False)
        self._uplink = Uplink(self._wire, camera.buffer_mb * 10**6, settings.travel_s)
        self._odometer = Odometer(camera)
        self._metrics = CameraMetrics()
        self._run = ""
        self._last: Identity | None = None
        self._last_plc_id: str | None = None
        self._fault: Fault | None = None  # one that lasts, as opposed to a lost frame
        self._io_errors = 0
        self._status_s = 0.0
        self._event_s = time.monotonic()  # of the last frame or fault

    def run(self, service: Service) -> None:
        if self._camera.simulated and not self._wait_for_line(service):
            self._wire.close()
            return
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

    def _wait_for_line(self, service: Service) -> bool:
        """A simulated belt waits for the line to be ready. Once moving, it waits for nothing. False if told to stop."""
        pictures_of(self._camera)(0)  # a bad folder is refused now
        while not read_belt(self._settings) and not (self._uplink.pulse and self._uplink.pulse.ready):
            if not service.running():
                return False
            self._talk(_TURN_S)
        return True

    def _must_wait_for_room(self) -> bool:
        paced_by_line = self._camera.simulated and not self._camera.belt.sheets_per_s
        pulse = self._uplink.pulse
        return paced_by_line and (not pulse or len(self._uplink) >= pulse.room)

    def _turn(self, source: Source) -> None:
        if self._must_wait_for_room():
            self._talk(_TURN_S)
            return
        events = [self._trusted(event) for event in source.read(_TURN_S)]
        self._talk(0)  # first, for what the PLC said while the frame was taken
        if not events and self._silent():
            events = [Fault("silence")]
            source.close()
        shot = next((event for event in events if isinstance(event, Shot)), None)
        at_s = shot.taken_s if shot else time.monotonic()
        position_mm = shot.position_mm if shot and shot.position_mm is not None else self._odometer.position_mm(at_s)
        for event in events:
            self._event_s = time.monotonic()
            if isinstance(event, Shot):
                self._metrics.frames.inc()
                self._fault = None
                self._io_errors = 0
                found = self._assembler.shot(event, position_mm)
            else:
                self._count(event)
                found = self._assembler.fault(event, position_mm, at_s, shot.taken_s if shot else None)
            for seen in found:
                self._identify(seen)
        self._uplink.flush(time.monotonic())

    def _trusted(self, event: Shot | Fault) -> Shot | Fault:
        """A frame of unknown age would get the identity of a later sheet, and that sheet its punches."""
        if isinstance(event, Shot) and not event.certain and self._camera.names_sheets:
            return Fault("unknown_age", frames=1)
        return event

    def _silent(self) -> bool:
        """Whether frames have been due for too long."""
        now_s = time.monotonic()
        frames_due = self._odometer.running(now_s)
        if frames_due is None:
            frames_due = self._camera.genicam.times_itself
        if self._camera.simulated or not frames_due:
            self._event_s = now_s
            if self._fault and self._fault.kind == "silence":
                self._fault = None
        return now_s - self._event_s > self._camera.silence_s

    def _count(self, fault: Fault) -> None:
        self._metrics.faults.labels(fault.kind).inc(max(fault.frames, 1))
        is_news = fault.frames or not self._fault or self._fault.kind != fault.kind
        if is_news:
            log.warning("camera_fault", kind=fault.kind, frames=fault.frames, detail=fault.detail)
        self._fault = None if fault.frames else fault
        if fault.kind == "io_error":
            self._io_errors += 1

    def _identify(self, seen: Seen) -> None:
        last = self._last
        plc_id = None if seen.fault is Reason.UNKNOWN_AGE else self._odometer.plc_id(seen.first_s)
        if not seen.blind and last and last.run == self._run and round(seen.position_mm) <= last.position_mm:
            self._run = new_run()  # the counter began again, and no two sheets may share an id
        identity = Identity(run=self._run, position_mm=round(seen.position_mm), plc_id=plc_id)
        if not seen.blind:
            repeated = plc_id and plc_id == self._last_plc_id
            if not seen.fault and (repeated or not self._odometer.knows(seen.first_s)):
                seen = replace(seen, fault=Reason.NO_IDENTITY, frames=[])
            self._last = identity
            self._last_plc_id = plc_id or self._last_plc_id
        self._uplink.add(seen, identity)

    def _talk(self, timeout_s: float) -> None:
        for _, pulse, _ in self._wire.receive(timeout_s):
            self._uplink.hear(pulse, time.monotonic())
            if pulse.belt:
                self._odometer.hear(pulse.belt, self._uplink.local_s(pulse.clock_s - pulse.belt_age_s))
        now_s = time.monotonic()
        if now_s - self._status_s > _STATUS_EVERY_S:
            self._status_s = now_s
            self._send_status(now_s)
        self._uplink.flush(now_s)

    def _send_status(self, now_s: float) -> None:
        if self._fault and self._fault.kind != "silence" and now_s - self._event_s > _FAULT_LASTS_S:
            self._fault = None
        status = CameraStatus(
            session=self._uplink.session,
            fault=self._fault.kind if self._fault else None,
            detail=self._fault.detail if self._fault else "",
            metrics_port=self._metrics.port,
        )
        self._wire.send(status)
        self._metrics.held.set(self._uplink.held_bytes)
