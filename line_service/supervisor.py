"""Starts the line's processes, restarts any that dies or hangs, and stops them in order."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import structlog

from configs import UserError
from line_service.acquisition.sources import BELT_FILE
from line_service.service import Service
from line_service.settings import Settings
from line_service.store.database import lock

REFUSED = 2  # the exit status of a command that names a fault in its input, which a restart will not mend
_STARTING_S = 120
_MOST_EARLY_DEATHS = 5
_DRAIN_S, _EXIT_S = 3.2, 1.3

log = structlog.get_logger()


@dataclass
class Child:
    name: str
    command: list[str]
    watchdog_s: float
    ear: socket.socket
    process: subprocess.Popen[bytes] | None = None
    due_s: float = 0  # of its next start if it is not running, and else of its next sign of life
    has_run: bool = False
    early_deaths: int = 0


def processes(settings: Settings) -> dict[str, list[str]]:
    cutters = {
        f"sim-{name}": ["cutter-sim", "--name", name] for name, cutter in settings.cutters.items() if cutter.simulated
    }
    return {
        "camera": ["camera"],
        "controller": ["controller"],
        **{f"worker-{n + 1}": ["worker"] for n in range(settings.workers)},
        **cutters,
    }


class Supervisor:
    def __init__(
        self, settings: Settings, config: str, output: IO[bytes] | None = None, module: str = "line_service"
    ) -> None:
        self._output, self.children = output, list[Child]()
        self._lock = lock(settings.data_dir, "supervisor")
        lock(settings.data_dir, "controller").close()
        (settings.data_dir / BELT_FILE).unlink(missing_ok=True)
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._environment = {"OMP_NUM_THREADS": str(max(1, cores // max(1, settings.workers))), **os.environ}
        for name, arguments in processes(settings).items():
            ear = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
            Path(path := settings.socket(f"{name}.alive").removeprefix("ipc://")).unlink(missing_ok=True)
            ear.bind(path)
            ear.setblocking(False)
            # A worker is silent for as long as one sheet takes.
            watchdog_s = max(settings.watchdog_s, settings.travel_s * name.startswith("worker"))
            self.children.append(
                Child(name, [sys.executable, "-P", "-m", module, *arguments, "--config", config], watchdog_s, ear)
            )

    def run(self, service: Service, done: Callable[[], bool] = lambda: False) -> None:
        try:
            while service.running() and not done():
                self.tend()
                time.sleep(0.1)
        finally:
            self.stop()

    def tend(self) -> None:
        for child in self.children:
            now, alive = time.monotonic(), False
            with suppress(BlockingIOError):
                while child.ear.recv(64):
                    alive = True
            if not child.process:
                if now >= child.due_s:
                    environment = self._environment | {"NOTIFY_SOCKET": child.ear.getsockname()}
                    # In a session of its own, so that Ctrl-C reaches only the supervisor, which stops them in order.
                    child.process = subprocess.Popen(
                        child.command,
                        env=environment,
                        stdin=subprocess.DEVNULL,
                        stdout=self._output,
                        stderr=self._output,
                        start_new_session=True,
                    )
                    child.due_s, child.early_deaths = now + _STARTING_S, child.early_deaths + 1
            elif (status := child.process.poll()) is not None:
                if not child.has_run and (status == REFUSED or child.early_deaths >= _MOST_EARLY_DEATHS):
                    raise UserError(f"the {child.name} did not start{self._last_words()}")
                log.warning("process_ended", name=child.name, status=status)
                child.process, child.due_s = None, now + (4 if status == REFUSED else min(0.5 * child.early_deaths, 4))
            elif alive:
                child.due_s, child.has_run, child.early_deaths = now + child.watchdog_s, True, 0
            elif now > child.due_s:
                log.warning("process_hung", name=child.name)
                child.process.kill()

    def stop(self) -> None:
        """The camera first, so that the sheets in hand get their outcomes."""
        for group, patience_s in (self.children[:1], _DRAIN_S), (self.children[1:], _EXIT_S):
            running, until_s = [child.process for child in group if child.process], time.monotonic() + patience_s
            for process in running:
                process.terminate()
            for process in running:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(max(0, until_s - time.monotonic()))
                process.kill()
                process.wait()
        for child in self.children:
            child.ear.close()
        self._lock.close()

    def _last_words(self) -> str:
        lines = Path(self._output.name).read_text(errors="replace").splitlines() if self._output else []
        return next((f": {line.removeprefix('veneer: ')}" for line in reversed(lines) if not line.startswith("{")), "")
