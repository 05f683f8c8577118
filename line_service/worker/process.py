"""A worker's loop: it asks for work, fetches what a product names, and survives any one sheet."""

import time
from collections import deque
from functools import lru_cache

import structlog
import torch

from line_service.config.product import Product
from line_service.config.settings import Settings
from line_service.domain.base import digest
from line_service.domain.codes import Reason
from line_service.inspection.cache import ModelCache
from line_service.monitoring.stations import WorkerMetrics
from line_service.runtime.service import Service
from line_service.transport.messages import TO_WORKER, Blob, Failed, Fetch, Lease, Load, Ready
from line_service.transport.wire import Letter, Wire
from line_service.worker.sheet import SheetServer
from models.runtime import best_device, wake

_IDLE_S = 0.25
_FETCH_S = 3
_MOST_FAILURES = 3  # in a row; a CUDA context that has gone bad recovers only in a new process

log = structlog.get_logger()


class Worker:
    """Serves one lease at a time."""

    def __init__(self, settings: Settings, service: Service) -> None:
        self._wire = Wire(settings.controller_endpoint(), settings.keys, TO_WORKER, listen=False)
        self._service = service
        self._device = best_device()
        wake(self._device)
        self._models = ModelCache(self._fetch, self._device)
        self._metrics = WorkerMetrics()
        self._server_for = lru_cache(4)(self._load)
        self._inbox: deque[Letter[Load | Blob | Lease]] = deque(maxlen=4)
        self._loaded = ""
        self._last_lease = ""
        self._failures = 0

    def run(self) -> None:
        log.info("worker_started", device=str(self._device), threads=torch.get_num_threads())
        while self._service.running():
            if self._inbox:
                self._handle(self._inbox.popleft())
            else:
                ready = Ready(product=self._loaded, last_lease=self._last_lease, metrics_port=self._metrics.port)
                self._wire.send(ready)
                self._inbox.extend(self._wire.receive(_IDLE_S))
        self._wire.close()

    def _handle(self, letter: Letter[Load | Blob | Lease]) -> None:
        _, message, parts = letter
        try:
            if isinstance(message, Load):
                self._server_for(message.product)
                self._loaded = message.product
            elif isinstance(message, Lease):
                self._serve(message, parts)
        except TimeoutError as error:
            log.warning("fetch_failed", why=str(error))
        if self._device.type == "cuda":
            self._metrics.gpu_memory.set(torch.cuda.memory_reserved())

    def _load(self, key: str) -> SheetServer:
        return SheetServer(Product.model_validate_json(self._fetch(key)), self._models)

    def _fetch(self, key: str) -> bytes:
        self._wire.send(Fetch(key=key))
        until_s = time.monotonic() + _FETCH_S
        while self._service.running() and time.monotonic() < until_s:
            for letter in self._wire.receive(0.1):
                if not isinstance(letter.message, Blob):
                    self._inbox.append(letter)
                    continue
                content = b"".join(letter.parts)
                if digest(content) == key:
                    return content
        raise TimeoutError(f"the controller did not send {key}")

    def _serve(self, lease: Lease, parts: list[memoryview]) -> None:
        self._last_lease = lease.id
        started_s = time.monotonic()
        try:
            for answer, files in self._server_for(lease.product).answers(lease, parts, started_s):
                self._wire.send(answer, files)
            self._failures = 0
        except Exception as error:  # whatever one sheet does, the next must be served
            self._fail(lease, Reason.GPU_MEMORY if isinstance(error, torch.OutOfMemoryError) else Reason.WORKER_ERROR)
        if self._failures:
            torch.cuda.empty_cache()
        if self._failures >= _MOST_FAILURES:
            self._wire.close()
            raise SystemExit(1)
        self._metrics.busy.inc(time.monotonic() - started_s)

    def _fail(self, lease: Lease, reason: Reason) -> None:
        log.error("sheet_failed", sheet_id=lease.capture.identity.sheet_id, reason=reason, exc_info=True)
        self._wire.send(Failed(lease=lease.id, reason=reason))
        self._metrics.failures.labels(reason).inc()
        self._failures += 1
