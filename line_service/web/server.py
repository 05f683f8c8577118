"""Serves the page and `/metrics` from a thread beside the controller's loop."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import uvicorn
from fastapi import FastAPI, Response
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CollectorRegistry, generate_latest

from configs import UserError
from line_service.config.settings import Settings
from line_service.domain.files import PICTURES
from line_service.monitoring.health import Health
from line_service.transport.keys import keys_for
from line_service.web import actions, pages
from line_service.web.context import NoRecordsError, without_records
from line_service.web.guard import Guard


def make_app(settings: Settings, health: Callable[[], Health], registry: CollectorRegistry) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.settings, app.state.health = settings, health
    on_loopback = keys_for(settings.web.url, settings.keys) is None
    app.middleware("http")(Guard(settings.keys, on_loopback))
    app.include_router(pages.router)
    app.include_router(actions.router)
    app.add_exception_handler(NoRecordsError, without_records)
    with suppress(OSError):  # the controller says so when it has a picture to save
        (settings.data_dir / PICTURES).mkdir(exist_ok=True)
    app.mount(f"/{PICTURES}", StaticFiles(directory=settings.data_dir / PICTURES, check_dir=False))
    app.mount("/static", StaticFiles(packages=[("line_service.web", "static")]))

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(registry), media_type="text/plain; version=0.0.4")

    @app.get("/health")
    def state() -> Response:
        now = health()
        return JSONResponse({"state": now.state, "problems": dict(now.current())}, 503 if now.state == "fault" else 200)

    @app.get("/targets")
    def targets() -> list[dict[str, object]]:
        """For Prometheus's HTTP service discovery."""
        return [
            {"targets": [f"127.0.0.1:{port}"], "labels": {"process": process}} for process, port in health().targets
        ]

    return app


@contextmanager
def serving(settings: Settings, health: Callable[[], Health], registry: CollectorRegistry) -> Iterator[None]:
    config = uvicorn.Config(
        make_app(settings, health, registry),
        log_level="error",
        lifespan="off",
        limit_concurrency=200,
        timeout_graceful_shutdown=1,
    )
    try:
        listener = socket.create_server(
            (settings.web.host, settings.web.port),
            family=socket.AF_INET6 if ":" in settings.web.host else socket.AF_INET,
        )
    except OSError as error:
        raise UserError(f"cannot serve the page at {settings.web.url}: {error.strerror}") from None
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join(0.5)
