"""`veneer demo`: the real line, with a simulated belt, cutter and stock, watched from outside through its store."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing

import numpy as np

from line_service.acquisition.sources import pictures_of, read_belt
from line_service.config.settings import Settings
from line_service.runtime.service import Service
from line_service.runtime.supervisor import Supervisor
from line_service.simulation.stock import restock
from line_service.store import jobs, sheets
from line_service.store.database import connect

_RESTOCK_EVERY_S = 5
_PATIENCE_S = 20  # after the last sheet should have been dealt with


class Demo:
    """Runs the line, and tells of each sheet through `say`."""

    def __init__(self, settings: Settings, say: Callable[[str], None]) -> None:
        settings.check_products()
        pictures_of(settings.camera)(0)  # a bad folder is refused before any process starts
        self._settings = settings
        self._say = say
        self._database = connect(settings.data_dir, create=True)
        self._last = sheets.last_sequence(self._database)
        self._outcomes = Counter[str]()
        self._patches = 0
        self._templates = 0
        self._times_s: list[tuple[float, float]] = []  # of each capture, and from that to its job
        self._restocked_s = 0.0
        self._progress_s = time.monotonic()

    @property
    def _interval_s(self) -> float:
        rate = self._settings.camera.belt.sheets_per_s
        return 1 / rate if rate else 0

    def run(self) -> dict[str, object]:
        service = Service("demo")
        with closing(self._database), (self._settings.data_dir / "line.log").open("ab") as log:
            supervisor = Supervisor(self._settings, "demo", log)
            address = self._settings.web.url
            self._say(f"Starting the line. Ctrl-C stops it.\n  page     {address}")
            self._say(f"  metrics  {address}/metrics\n  records  {self._settings.data_dir}")
            supervisor.run(service, self._done)
            self._follow()
        return self._summary()

    def _done(self) -> bool:
        self._follow()
        now_s = time.monotonic()
        if self._settings.camera.source == "simulator" and now_s - self._restocked_s > _RESTOCK_EVERY_S:
            self._restocked_s = now_s
            restock(self._database)
        if not read_belt(self._settings):
            self._progress_s = now_s
        wanted = self._settings.camera.belt.sheets
        if not wanted:
            return False
        if now_s - self._progress_s > _PATIENCE_S + self._interval_s:
            return True  # the rest lie in a gap
        return self._outcomes.total() >= wanted and not jobs.any_open(self._database)

    def _follow(self) -> None:
        for sequence, sheet in sheets.between(self._database, self._last + 1):
            self._last = sequence
            self._outcomes[sheet.outcome.value] += 1
            self._patches += len(sheet.patches)
            self._templates += sum(bool(patch.template) for patch in sheet.patches)
            self._times_s.append((sheet.captured_at.timestamp(), sheet.seconds["total"]))
            self._progress_s = time.monotonic()
            self._say(f"sheet {self._outcomes.total():4}  {sheet.describe()}")

    def _summary(self) -> dict[str, object]:
        sheets_per_s, latency_p99_s = 0.0, None
        if self._times_s:
            captured_s, latencies_s = np.transpose(self._times_s)
            seconds = (captured_s + latencies_s).max() - captured_s.min() + self._interval_s
            sheets_per_s = round(len(captured_s) / seconds, 3)
            latency_p99_s = round(float(np.percentile(latencies_s, 99)), 3)
        return {
            "sheets": self._outcomes.total(),
            "outcomes": dict(self._outcomes),
            "patches": self._patches,
            "templates": self._templates,
            "sheets_per_s": sheets_per_s,
            "latency_p99_s": latency_p99_s,
        }
