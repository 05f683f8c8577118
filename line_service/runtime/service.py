"""What every process of the line does: log, stop when told, and show a watchdog that it is alive."""

import logging
import os
import signal
import socket
import sys
import time
from contextlib import suppress

import structlog

_BEAT_EVERY_S = 0.5


class _Lossy(structlog.PrintLogger):
    """A full disk under the log must not stop the line."""

    def msg(self, message: str) -> None:
        with suppress(OSError):
            super().msg(message)

    info = warning = error = msg


def start_logging(process: str) -> None:
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("iso"),
            structlog.processors.format_exc_info,
            structlog.processors.JSONRenderer(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=lambda: _Lossy(sys.stderr),
    )
    structlog.contextvars.bind_contextvars(process=process)


class Service:
    """Speaks systemd's notification protocol, which `veneer run` speaks too."""

    def __init__(self, process: str) -> None:
        start_logging(process)
        self.stopping = False
        self._beat_s = 0.0
        self._address = os.environ.get("NOTIFY_SOCKET", "").replace("@", "\0", 1)
        for number in signal.SIGTERM, signal.SIGINT:
            signal.signal(number, self._stop)

    def running(self) -> bool:
        """Call this at each turn of the main loop."""
        if self._address and time.monotonic() - self._beat_s > _BEAT_EVERY_S:
            self._beat_s = time.monotonic()
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notifier, suppress(BlockingIOError):
                try:
                    notifier.sendto(b"READY=1\nWATCHDOG=1", socket.MSG_DONTWAIT, self._address)
                except (ConnectionRefusedError, FileNotFoundError):
                    self.stopping = True  # the supervisor is gone
        return not self.stopping

    def _stop(self, *_: object) -> None:
        self.stopping = True
