"""`veneer demo`: the real line, with a simulated belt, cutter and stock, watched from outside through its store."""

import secrets
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing

import cv2
import numpy as np

from camera.simulator.grain import SPECIES, clear_wood
from camera.simulator.scene import Setup
from line_service.acquisition.sources import pictures_of, read_belt
from line_service.product import Product
from line_service.service import Service
from line_service.settings import Settings
from line_service.store import sheets, state, stock
from line_service.store.database import connect
from line_service.supervisor import Supervisor
from models.data.pictures import encode_png

_STRIPS, _STRIP_PX = 9, (1900, 240)
_WORN_OUT = 0.3  # of a strip's area
_PATIENCE_S = 20  # after the last sheet should have been dealt with


class Demo:
    def __init__(self, settings: Settings, say: Callable[[str], None]) -> None:
        self._settings, self._say = settings, say
        for name, product in settings.products.items():  # refuse bad input before any process starts
            Product.build(name, product, settings.camera.calibrated())
        pictures_of(settings.camera)(0)
        self._database = connect(settings.data_dir, create=True)
        self._last = state.last_sequence(self._database)
        self._outcomes, self._patches, self._templates = Counter[str](), 0, 0
        self._times_s: list[tuple[float, float]] = []  # of each capture, and from that to its job
        self._checked_s, self._progress_s = 0.0, time.monotonic()

    def run(self) -> dict[str, object]:
        log_path, service = self._settings.data_dir / "line.log", Service("demo")
        with closing(self._database), log_path.open("ab") as log:
            supervisor = Supervisor(self._settings, "demo", log)
            address = self._settings.web.url
            self._say(f"Starting the line. Ctrl-C stops it.\n  page     {address}")
            self._say(f"  metrics  {address}/metrics\n  records  {self._settings.data_dir}")
            supervisor.run(service, self._done)
            self._follow()
        return self._summary()

    def _done(self) -> bool:
        self._follow()
        belt, now_s = self._settings.camera.belt, time.monotonic()
        if self._settings.camera.source == "simulator" and now_s - self._checked_s > 5:
            self._checked_s = now_s
            self._restock()
        if not read_belt(self._settings.data_dir):
            self._progress_s = now_s
        if belt.sheets and now_s - self._progress_s > _PATIENCE_S + (1 / belt.sheets_per_s if belt.sheets_per_s else 0):
            return True  # the rest lie in a gap
        if not belt.sheets or self._outcomes.total() < belt.sheets:
            return False
        return not self._database.execute("SELECT 1 FROM jobs WHERE state IN ('queued', 'accepted')").fetchone()

    def _follow(self) -> None:
        for self._last, record in sheets.between(self._database, self._last + 1):  # noqa: B020
            assert record.captured_at
            self._outcomes[record.outcome] += 1
            self._patches += len(record.patches)
            self._templates += sum(bool(patch.template) for patch in record.patches)
            self._times_s.append((record.captured_at.timestamp(), record.seconds["total"]))
            self._progress_s = time.monotonic()
            self._say(f"sheet {self._outcomes.total():4}  {record.describe()}")

    def _restock(self) -> None:
        strips = stock.loaded(self._database)
        for strip in (worn := [strip for strip in strips if strip["used_m2"] > _WORN_OUT * strip["usable_m2"]]):
            stock.retire(self._database, strip["id"])
        fresh = Counter(strip["id"].partition("-")[0] for strip in strips if strip not in worn)
        for species in Setup.species:
            for _ in range(_STRIPS // len(Setup.species) - fresh[species]):
                wood = clear_wood(np.random.default_rng(), _STRIP_PX, SPECIES[species], [], Setup.mm_per_px)
                usable = np.pad(np.full(np.subtract(_STRIP_PX, 12), 255, np.uint8), 6)
                area_m2 = np.count_nonzero(usable) * Setup.mm_per_px**2 / 1e6
                stock.load(
                    self._database,
                    f"{species}-{secrets.token_hex(3)}",
                    "default",
                    encode_png(cv2.merge([wood, usable])),
                    area_m2,
                )

    def _summary(self) -> dict[str, object]:
        captured, latencies = np.reshape(self._times_s, (-1, 2)).T
        rate = self._settings.camera.belt.sheets_per_s
        seconds = (captured + latencies).max() - captured.min() + (1 / rate if rate else 0) if len(captured) else 1
        return {
            "sheets": self._outcomes.total(),
            "outcomes": dict(self._outcomes),
            "patches": self._patches,
            "templates": self._templates,
            "sheets_per_s": round(len(captured) / seconds, 3),
            "latency_p99_s": round(float(np.percentile(latencies, 99)), 3) if len(captured) else None,
        }
