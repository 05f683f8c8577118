"""A GenICam camera, through harvesters."""

import logging
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import numpy as np
from genicam import genapi, gentl
from harvesters.core import Callback, Harvester
from harvesters.util.pfnc import dict_by_ints
from pydantic import ValidationError

from camera.formats import Layout, RawFrame
from camera.sources import Fault, Shot
from camera.sources.nodes import GenicamSettings, configure
from camera.sources.timing import Encoder, FrameClock
from configs import UserError, explain

_BUFFERS = 16
_PROBE_EVERY_S = 1
_RETRY_EVERY_S = 1
_ID_WRAP = 65535  # GigE Vision 1 counts from 1 to this
_NEAR_WRAP = 1000  # ids
_CAMERA_FACTS = "serial_number", "vendor", "model", "tl_type"
_DRIVER_ERRORS = gentl.GenericException, genapi.GenericException

logging.getLogger("harvesters").disabled = True  # every fault that it logs is reported here by name


_Chore = Literal["open", "probe", "trigger"]


class AbsentError(UserError):
    """The camera that the settings name does not answer."""


def _installed_producers() -> list[Path]:
    folders = os.environ.get("GENICAM_GENTL64_PATH", "").split(os.pathsep)
    return [file for folder in folders if folder for file in sorted(Path(folder).glob("*.cti"))]


@contextmanager
def _devices(producers: list[Path]) -> Iterator[Any]:
    producers = producers or _installed_producers()
    if not producers:
        raise UserError("no GenTL producer: name its .cti file, or set GENICAM_GENTL64_PATH to its folder")
    with Harvester() as harvester:
        for producer in producers:
            try:
                harvester.add_file(str(producer.absolute()), check_existence=True, check_validity=True)
            except OSError as error:
                cause = str(error) or "no such file"
                raise UserError(f"{producer} is not a GenTL producer that loads: {cause}") from None
        harvester.update()
        yield harvester


def list_cameras(producers: list[Path]) -> list[dict[str, str]]:
    """Each camera that these GenTL producers find. With none given, the installed ones are asked."""
    cameras = []
    with _devices(producers) as harvester:
        for device in harvester.device_info_list:
            cameras.append({fact: str(device.property_dict.get(fact) or "") for fact in _CAMERA_FACTS})
    return cameras


def frames_between(last_id: int, next_id: int) -> int:
    """How many ids were skipped. An id that falls from far below the wrap means that the camera began again."""
    if next_id > last_id:
        return next_id - last_id - 1
    wrapped = _ID_WRAP - _NEAR_WRAP < last_id <= _ID_WRAP
    if not wrapped:
        return 0
    before_wrap = _ID_WRAP - last_id
    after_wrap = max(next_id - 1, 0)
    return before_wrap + after_wrap


class _Counter(Callback):  # type: ignore[misc]
    count = 0

    def emit(self, context: object = None) -> None:
        self.count += 1


class GenicamSource:
    """Opens the camera at the first read, and again after any fault of the driver."""

    def __init__(self, settings: GenicamSettings) -> None:
        self._settings = settings
        self._incomplete = _Counter()
        self._connection: Iterator[Any] | None = None  # `_connect`, paused while the camera is open
        self._camera: Any = None
        self._clock: FrameClock  # of the camera that is open
        self._encoder: Encoder | None = None
        self._last_id: int | None = None
        self._spoilt = 0  # incomplete frames since the last whole one, whose ids will be missing too
        self._due_s: dict[_Chore, float] = {"open": 0, "probe": 0, "trigger": 0}

    def read(self, timeout_s: float) -> list[Shot | Fault]:
        try:
            if not self._camera:
                if not self._due("open", _RETRY_EVERY_S):
                    time.sleep(timeout_s)
                    return []
                self._connection = self._connect()
                self._camera = next(self._connection)
                self._last_id = None
                self._spoilt = 0
            return self._fetch(timeout_s)
        except AbsentError as error:
            return [Fault("absent", detail=str(error))]
        except _DRIVER_ERRORS as error:
            self.close()
            first_line = str(error).partition("\n")[0]
            return [Fault("io_error", detail=first_line)]

    def close(self) -> None:
        connection = self._connection
        self._connection = None
        self._camera = None
        if connection:
            with suppress(*_DRIVER_ERRORS):
                next(connection, None)  # runs `_connect` to its end, which lets the camera go

    def _due(self, chore: _Chore, every_s: float) -> bool:
        """Whether it is time for the chore. If so, its next time is set."""
        now_s = time.monotonic()
        if now_s < self._due_s[chore]:
            return False
        self._due_s[chore] = now_s + every_s
        return True

    def _connect(self) -> Iterator[Any]:
        serial = self._settings.serial
        with _devices(self._settings.cti) as harvester:
            serials = [device.serial_number for device in harvester.device_info_list]
            if not serials or (serial and serial not in serials):
                raise AbsentError(f"no camera {serial or 'answers'}; found: {', '.join(serials) or 'none'}")
            interrupt = signal.getsignal(signal.SIGINT)
            with harvester.create(serials.index(serial) if serial else 0) as camera:
                signal.signal(signal.SIGINT, interrupt)  # harvesters has just replaced it
                nodes = camera.remote_device.node_map
                configure(nodes, self._settings)
                self._encoder = Encoder(nodes, self._settings) if self._settings.encoder_node else None
                self._clock = FrameClock(nodes)
                camera.num_buffers = _BUFFERS
                camera.add_callback(camera.Events.INCOMPLETE_BUFFER, self._incomplete)
                camera.start()
                yield camera

    def _fetch(self, timeout_s: float) -> list[Shot | Fault]:
        nodes = self._camera.remote_device.node_map
        if self._settings.trigger == "software" and self._due("trigger", 1 / self._settings.triggers_per_s):
            nodes.TriggerSoftware.execute()
        if self._encoder:
            self._encoder.watch()
        asked_s = time.monotonic()
        # Raw, because harvesters neither removes line padding nor unpacks every format.
        buffer = self._camera.try_fetch(timeout=max(timeout_s, 1e-3), is_raw=True)
        events: list[Shot | Fault] = []
        if self._incomplete.count:
            events.append(Fault("incomplete_frame", self._incomplete.count))
            self._spoilt += self._incomplete.count
            self._incomplete.count = 0
        elif not buffer:
            self._clock.found_no_frame(asked_s)
        if not buffer:
            if self._due("probe", _PROBE_EVERY_S):  # an unplugged camera looks like one that waits for a trigger
                nodes.Width.get_value(ignore_cache=True)
            return events

        try:
            frame_id = int(buffer.frame_id)
            shot = self._shot(buffer, nodes)
        finally:
            buffer.parent.queue_buffer(buffer)
        if self._last_id is not None:
            lost = frames_between(self._last_id, frame_id) - self._spoilt
            if lost > 0:
                events.append(Fault("lost_frames", lost))
        self._last_id = frame_id
        self._spoilt = 0
        return [*events, shot]

    def _shot(self, buffer: Any, nodes: Any) -> Shot:
        fetched_s = time.monotonic()
        taken_s = self._clock.taken_s(_told(buffer, "timestamp"), fetched_s)
        position_mm = self._encoder.position_mm(taken_s) if self._encoder else None
        certain = taken_s is not None and (position_mm is not None or not self._encoder)
        return Shot(_copied(buffer, nodes), fetched_s if taken_s is None else taken_s, position_mm, certain)


def _told(buffer: Any, fact: str) -> int:
    """0 where the producer does not say, as GenTL allows."""
    try:
        return int(getattr(buffer, fact))
    except gentl.GenericException:
        return 0


def _copied(buffer: Any, nodes: Any) -> RawFrame:
    width, height = _told(buffer, "width") or nodes.Width.value, _told(buffer, "height") or nodes.Height.value
    code = _told(buffer, "pixel_format") or nodes.PixelFormat.get_int_value()
    name = dict_by_ints.get(code, hex(code))
    try:
        layout = Layout(pixel_format=name, width=width, height=height, padding_bytes=_told(buffer, "padding_x"))
    except ValidationError as error:
        raise UserError(explain(error)) from None
    return RawFrame(layout, np.frombuffer(buffer.raw_buffer, np.uint8, layout.size_bytes).copy())
