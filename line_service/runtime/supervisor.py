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
from line_service.config.settings import Settings
from line_service.runtime.locks import lock
from line_service.runtime.service import Service

REFUSED = 2  # the exit status of a command that names a fault in its input, which a restart will not mend
_STARTING_S = 120
_MOST_EARLY_DEATHS = 5
_DRAIN_S = 3.2  # for the camera to see its sheets stored
_EXIT_S = 1.3
_LONGEST_PAUSE_S = 4  # before a restart

log = structlog.get_logger()


@dataclass
class Child:
    """One supervised process. It sends its signs of life to `ear`."""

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
    """Does systemd's job for `veneer run` and the demo. `module` is what each process runs."""

    def __init__(
        self, settings: Settings, config: str, output: IO[bytes] | None = None, module: str = "line_service"
    ) -> None:
        self._output = output
        self.children: list[Child] = []
        self._lock = lock(settings.data_dir, "supervisor")
        lock(settings.data_dir, "controller").close()
        settings.simulated_belt_file.unlink(missing_ok=True)
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._environment = {"OMP_NUM_THREADS": str(max(1, cores // max(1, settings.workers))), **os.environ}
        for name, arguments in processes(settings).items():
            # A worker is silent for as long as one sheet takes.
            watchdog_s = max(settings.watchdog_s, settings.travel_s if name.startswith("worker") else 0)
            command = [sys.executable, "-P", "-m", module, *arguments, "--config", config]
            self.children.append(Child(name, command, watchdog_s, _listen(settings.socket(f"{name}.alive"))))

    def run(self, service: Service, done: Callable[[], bool] = lambda: False) -> None:
        try:
            while service.running() and not done():
                self.tend()
                time.sleep(0.1)
        finally:
            self.stop()

    def tend(self) -> None:
        for child in self.children:
            now_s = time.monotonic()
            heard = _drain(child.ear)
            if not child.process:
                if now_s >= child.due_s:
                    self._start(child, now_s)
            elif child.process.poll() is not None:
                self._mourn(child, child.process.returncode, now_s)
            elif heard:
                child.due_s = now_s + child.watchdog_s
                child.has_run = True
                child.early_deaths = 0
            elif now_s > child.due_s:
                log.warning("process_hung", name=child.name)
                child.process.kill()

    def _start(self, child: Child, now_s: float) -> None:
        child.process = subprocess.Popen(
            child.command,
            env=self._environment | {"NOTIFY_SOCKET": child.ear.getsockname()},
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=self._output,
            start_new_session=True,  # so that Ctrl-C reaches only the supervisor, which stops them in order
        )
        child.due_s = now_s + _STARTING_S
        child.early_deaths += 1  # until its first sign of life

    def _mourn(self, child: Child, status: int, now_s: float) -> None:
        if not child.has_run and (status == REFUSED or child.early_deaths >= _MOST_EARLY_DEATHS):
            raise UserError(f"the {child.name} did not start{self._last_words()}")
        log.warning("process_ended", name=child.name, status=status)
        pause_s = _LONGEST_PAUSE_S if status == REFUSED else min(0.5 * child.early_deaths, _LONGEST_PAUSE_S)
        child.process = None
        child.due_s = now_s + pause_s

    def stop(self) -> None:
        """The camera first, so that the sheets in hand get their outcomes."""
        for group, patience_s in (self.children[:1], _DRAIN_S), (self.children[1:], _EXIT_S):
            running = [child.process for child in group if child.process]
            until_s = time.monotonic() + patience_s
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


def _listen(endpoint: str) -> socket.socket:
    path = endpoint.removeprefix("ipc://")
    Path(path).unlink(missing_ok=True)
    ear = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    ear.bind(path)
    ear.setblocking(False)
    return ear


def _drain(ear: socket.socket) -> bool:
    """Whether anything had come."""
    heard = False
    with suppress(BlockingIOError):
        while ear.recv(64):
            heard = True
    return heard
