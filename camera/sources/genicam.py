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
from configs import UserError, explain

_BUFFERS = 16
_PROBE_EVERY_S = 1
_RETRY_EVERY_S = 1
_ID_WRAP = 65535  # GigE Vision 1 counts from 1 to this
_DRIVER_ERRORS = gentl.GenericException, genapi.GenericException

logging.getLogger("harvesters").disabled = True  # every fault that it logs is reported here by name


class AbsentError(UserError):
    pass


@contextmanager
def _devices(producers: list[Path]) -> Iterator[Any]:
    folders = filter(None, os.environ.get("GENICAM_GENTL64_PATH", "").split(os.pathsep))
    if not (producers := producers or [file for folder in folders for file in sorted(Path(folder).glob("*.cti"))]):
        raise UserError("no GenTL producer: name its .cti file, or set GENICAM_GENTL64_PATH to its folder")
    with Harvester() as harvester:
        for producer in producers:
            try:
                harvester.add_file(str(producer.absolute()), check_existence=True, check_validity=True)
            except OSError as error:
                raise UserError(
                    f"{producer} is not a GenTL producer that loads: {str(error) or 'no such file'}"
                ) from None
        harvester.update()
        yield harvester


def list_cameras(producers: list[Path]) -> list[dict[str, str]]:
    with _devices(producers) as harvester:
        fields = "serial_number", "vendor", "model", "tl_type"
        return [
            {field: str(device.property_dict.get(field) or "") for field in fields}
            for device in harvester.device_info_list
        ]


def frames_between(last_id: int, next_id: int) -> int:
    """How many ids were skipped. An id that falls from far below the wrap means that the camera began again."""
    if next_id > last_id:
        return next_id - last_id - 1
    return _ID_WRAP - last_id + max(next_id - 1, 0) if _ID_WRAP - 1000 < last_id <= _ID_WRAP else 0


class _Counter(Callback):  # type: ignore[misc]
    count = 0

    def emit(self, context: object = None) -> None:
        self.count += 1


class GenicamSource:
    """Opens the camera at the first read, and again after any fault of the driver."""

    def __init__(self, settings: GenicamSettings) -> None:
        self._settings, self._incomplete = settings, _Counter()
        self._connection: Iterator[Any] | None = None
        self._camera: Any = None
        self._last_id: int | None = None
        self._spoilt = 0  # incomplete frames since the last whole one, whose ids will be missing too
        self._due_s: dict[Literal["open", "probe", "trigger"], float] = {"open": 0, "probe": 0, "trigger": 0}

    def read(self, timeout_s: float) -> list[Shot | Fault]:
        try:
            if not self._camera:
                if not self._due("open", _RETRY_EVERY_S):
                    time.sleep(timeout_s)
                    return []
                self._connection = self._connect()
                self._camera, self._last_id, self._spoilt = next(self._connection), None, 0
            return self._fetch(timeout_s)
        except AbsentError as error:
            return [Fault("absent", detail=str(error))]
        except _DRIVER_ERRORS as error:
            self.close()
            return [Fault("io_error", detail=str(error).partition("\n")[0])]

    def close(self) -> None:
        connection, self._connection, self._camera = self._connection, None, None
        with suppress(*_DRIVER_ERRORS):
            next(connection or iter(()), None)

    def _due(self, what: Literal["open", "probe", "trigger"], every_s: float) -> bool:
        if due := time.monotonic() >= self._due_s[what]:
            self._due_s[what] = time.monotonic() + every_s
        return due

    def _connect(self) -> Iterator[Any]:
        serial = self._settings.serial
        with _devices(self._settings.cti) as harvester:
            serials = [device.serial_number for device in harvester.device_info_list]
            if not serials or (serial and serial not in serials):
                raise AbsentError(f"no camera {serial or 'answers'}; found: {', '.join(serials) or 'none'}")
            interrupt = signal.getsignal(signal.SIGINT)
            with harvester.create(serials.index(serial) if serial else 0) as camera:
                signal.signal(signal.SIGINT, interrupt)  # harvesters has just replaced it
                configure(camera.remote_device.node_map, self._settings)
                camera.num_buffers = _BUFFERS
                camera.add_callback(camera.Events.INCOMPLETE_BUFFER, self._incomplete)
                camera.start()
                yield camera

    def _fetch(self, timeout_s: float) -> list[Shot | Fault]:
        nodes, settings = self._camera.remote_device.node_map, self._settings
        if settings.trigger == "software" and self._due("trigger", 1 / settings.triggers_per_s):
            nodes.TriggerSoftware.execute()
        # Raw, because harvesters neither removes line padding nor unpacks every format.
        buffer = self._camera.try_fetch(timeout=max(timeout_s, 1e-3), is_raw=True)
        spoilt, self._incomplete.count = self._incomplete.count, 0
        self._spoilt += spoilt
        events: list[Shot | Fault] = [Fault("incomplete_frame", spoilt)] if spoilt else []
        if not buffer:
            if self._due("probe", _PROBE_EVERY_S):  # an unplugged camera looks like one that waits for a trigger
                nodes.Width.get_value(ignore_cache=True)
            return events
        try:
            taken_s, frame_id, frame = time.monotonic(), int(buffer.frame_id), _copied(buffer)
        finally:
            buffer.parent.queue_buffer(buffer)
        if self._last_id is not None and (lost := frames_between(self._last_id, frame_id) - self._spoilt) > 0:
            events.append(Fault("lost_frames", lost))
        self._last_id, self._spoilt = frame_id, 0
        counts = nodes.get_node(settings.encoder_node).get_value(ignore_cache=True) if settings.encoder_node else None
        return [*events, Shot(frame, taken_s, None if counts is None else counts * settings.encoder_mm_per_count)]


def _copied(buffer: Any) -> RawFrame:
    padding = 0
    with suppress(gentl.GenericException):  # optional in GenTL
        padding = buffer.padding_x
    name = dict_by_ints.get(buffer.pixel_format, hex(buffer.pixel_format))
    try:
        layout = Layout(pixel_format=name, width=buffer.width, height=buffer.height, padding_bytes=padding)
    except ValidationError as error:
        raise UserError(explain(error)) from None
    return RawFrame(layout, np.frombuffer(buffer.raw_buffer, np.uint8, layout.size_bytes).copy())
