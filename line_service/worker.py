"""The GPU stage. It holds no state: each lease names all that it needs, by hash."""

import time
from collections import deque
from functools import lru_cache

import numpy as np
import structlog
import torch

from camera.calibration.model import Rectifier
from camera.formats import RawFrame
from line_service.feeder import Taken
from line_service.inspection.develop import Picture, develop
from line_service.inspection.drawing import side_by_side
from line_service.inspection.inspector import Fitting, Inspector, timed
from line_service.messages import TO_WORKER, Blob, Failed, Fetch, Fitted, Lease, Load, Planned, Ready
from line_service.monitoring.stations import WorkerMetrics
from line_service.product import Feeder, Product, digest
from line_service.record import Plug
from line_service.service import Service
from line_service.settings import Settings
from line_service.store.pictures import SHEET_FILE, plug_file, template_file
from line_service.wire import Letter, Wire
from models.data.pictures import encode_jpeg, encode_png
from models.runtime import best_device, wake

_IDLE_S, _FETCH_S = 0.25, 3
_MOST_FAILURES = 3  # in a row; a CUDA context that has gone bad recovers only in a new process

log = structlog.get_logger()


class Worker:
    def __init__(self, settings: Settings, service: Service) -> None:
        self._wire = Wire(settings.controller_endpoint(), settings.keys, TO_WORKER, listen=False)
        self._service, self._device = service, best_device()
        wake(self._device)
        self._inspector, self._metrics = Inspector(self._fetch, self._device), WorkerMetrics()
        self._product = lru_cache(4)(self._load)
        self._inbox: deque[Letter[Load | Blob | Lease]] = deque(maxlen=4)
        self._loaded, self._last_lease, self._failures = "", "", 0

    def run(self) -> None:
        log.info("worker_started", device=str(self._device), threads=torch.get_num_threads())
        while self._service.running():
            if not self._inbox:
                self._wire.send(
                    Ready(product=self._loaded, last_lease=self._last_lease, metrics_port=self._metrics.port)
                )
                self._inbox.extend(self._wire.receive(_IDLE_S))
                continue
            _, message, parts = self._inbox.popleft()
            try:
                if isinstance(message, Load):
                    self._product(message.product)
                    self._loaded = message.product
                elif isinstance(message, Lease):
                    self._serve(message, parts)
            except TimeoutError as error:
                log.warning("fetch_failed", why=str(error))
            if self._device.type == "cuda":
                self._metrics.gpu_memory.set(torch.cuda.memory_reserved())
        self._wire.close()

    def _load(self, key: str) -> tuple[Product, Rectifier]:
        product = Product.model_validate_json(self._fetch(key))
        self._inspector.prepare(product)
        return product, Rectifier(product.calibration)

    def _fetch(self, key: str) -> bytes:
        self._wire.send(Fetch(key=key))
        until_s = time.monotonic() + _FETCH_S
        while self._service.running() and time.monotonic() < until_s:
            for letter in self._wire.receive(0.1):
                if not isinstance(letter.message, Blob):
                    self._inbox.append(letter)
                elif letter.parts and digest(content := bytes(letter.parts[0])) == key:
                    return content
        raise TimeoutError(f"the controller did not send {key}")

    def _serve(self, lease: Lease, parts: list[memoryview]) -> None:
        self._last_lease, started_s = lease.id, time.monotonic()
        try:
            self._inspect(lease, parts, started_s + lease.time_left_s)
            self._failures = 0
        except Exception as error:  # whatever one sheet does, the next must be served
            reason = "gpu_memory" if isinstance(error, torch.OutOfMemoryError) else "worker_error"
            log.error("sheet_failed", sheet_id=lease.capture.identity.sheet_id, reason=reason, exc_info=True)
            self._wire.send(Failed(lease=lease.id, reason=reason))
            self._metrics.failures.labels(reason).inc()
            self._failures += 1
        if self._failures:
            torch.cuda.empty_cache()
        if self._failures >= _MOST_FAILURES:
            self._wire.close()
            raise SystemExit(1)
        self._metrics.busy.inc(time.monotonic() - started_s)

    def _inspect(self, lease: Lease, parts: list[memoryview], until_s: float) -> None:
        (product, rectify), capture = self._product(lease.product), lease.capture
        with timed(seconds := dict[str, float](), "develop"):
            frames = [
                RawFrame(layout, np.frombuffer(part, np.uint8))
                for layout, part in zip(capture.layouts, parts, strict=True)
            ]
            picture = develop(frames, capture.tops_px, capture.rows, rectify)
        record = self._inspector.plan(picture, product, capture.identity.sheet_id, whole=True, dirt_px=lease.dirt_px)
        record = record.model_copy(update={"seconds": seconds | record.seconds})
        self._wire.send(Planned(lease=lease.id, record=record))
        if not lease.templates or time.monotonic() > until_s:
            return
        fitting = self._inspector.fit(record, picture, product, Taken(list(product.strips), lease.taken))
        files = {template_file(patch): encode_png(template.picture) for patch, template in fitting.templates.items()}
        files |= {SHEET_FILE: encode_jpeg(picture.rgb)} | self._plug_previews(fitting, picture, product, lease)
        shadow = (
            self._inspector.shadow(record, picture, product, lease.dirt_px)
            if time.monotonic() < until_s - 0.6 * lease.time_left_s
            else None
        )
        record = fitting.record.model_copy(update={"shadow": shadow})
        self._wire.send(
            Fitted(lease=lease.id, record=record, offers=fitting.offers, files=list(files)), list(files.values())
        )

    def _plug_previews(self, fitting: Fitting, picture: Picture, product: Product, lease: Lease) -> dict[str, bytes]:
        """Each patch with the plug that it will probably get, and with the next free one, for the operator's page."""
        if not fitting.offers or not (stock := self._inspector.stock(product)):
            return {}
        taken, files = Taken(list(product.strips), lease.taken), {}
        free = stock.free(taken)
        for patch, offers in fitting.offers.items():
            template = fitting.templates[patch]
            unmatched: list[Plug] = stock.offers(template, free, taken, Feeder(choose="next"))
            if plug := taken.choose(offers, product.rules.feeder):
                tiles = [stock.cut(each, template) for each in (plug, (unmatched or [plug])[0])]
                files[plug_file(patch, plug)] = encode_jpeg(
                    side_by_side(picture.rgb, fitting.record, template, tiles)[:, len(template.picture) :]
                )
        return files
