"""The controller's one loop."""

import shutil
import sqlite3
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

import structlog

from line_service.controller.catalogue import Catalogue
from line_service.controller.dirt import DirtWatch
from line_service.controller.dispatch import Dispatcher
from line_service.controller.ledger import Ledger
from line_service.controller.stations import Stations
from line_service.cutter.links import open_link
from line_service.messages import BeltState
from line_service.monitoring.health import Health, Problem, where_in_view
from line_service.monitoring.metrics import Metrics
from line_service.record import Record
from line_service.service import Service
from line_service.settings import Settings
from line_service.store import pictures, stock
from line_service.store.database import connect, lock

_TURN_S, _SURVEY_S, _PRUNE_S, _DRAIN_S = 0.02, 0.25, 1, 3
_RECENT_S = 60  # a problem with sheets is shown for this long after the last of them

log = structlog.get_logger()


class Controller:
    def __init__(self, settings: Settings, resources: ExitStack) -> None:
        self._settings = settings
        resources.enter_context(lock(settings.data_dir, "controller"))
        self._database = database = resources.enter_context(closing(connect(settings.data_dir, create=True)))
        self.metrics, self.health = Metrics(settings), Health()
        self._catalogue, self._ledger = Catalogue(settings, database), Ledger(settings, database)
        self._dirt = DirtWatch(self._catalogue.current.calibration.mm_per_px)
        self._stations = Stations(settings, self._catalogue, self._ledger, self._dirt)
        resources.callback(self._stations.wire.close)
        self._cutters = []
        for name, cutter in settings.cutters.items():
            link = resources.enter_context(closing(open_link(settings, name)))
            self._cutters.append(Dispatcher(name, cutter, link, database, settings.data_dir, self.metrics))
            self._cutters[-1].recover(time.monotonic(), settings.travel_s)
        self._recent: deque[tuple[float, Record]] = deque(maxlen=10)
        self._failures: dict[str, tuple[float, str]] = {}
        self._surveyed_s, self._pruned_s = 0.0, 0.0
        self._follow_choices()

    def run(self, service: Service) -> None:
        while service.running():
            self._turn()
        self._stations.accepting, until_s = False, time.monotonic() + _DRAIN_S
        while self._stations.core.entries and time.monotonic() < until_s:
            self._turn()
        self._stations.core.refuse_all("shutdown")
        self._turn()

    def _turn(self) -> None:
        stations, clearances = self._stations, self._catalogue.choices.clearances
        with self._surviving("store_failing"):
            for letter in stations.wire.receive(_TURN_S):
                stations.hear(letter, time.monotonic())
        now_s = time.monotonic()
        stations.lease(now_s)
        with self._surviving("store_failing"):
            if self._catalogue.refresh():
                self._follow_choices()
                if self._catalogue.choices.clearances != clearances:
                    stations.core.refuse_all("line_cleared")
            self._store_settled(now_s)
        alive = [cutter for cutter in self._cutters if cutter.alive(now_s)]
        hold_infeed = all(cutter.load[0] for cutter in alive or self._cutters)
        for cutter in self._cutters:
            with self._surviving("link_failing"):
                cutter.turn(now_s, hold_infeed, self._catalogue.choices.void_through)
        belt = next((cutter.belt for cutter in alive if cutter.belt), None)
        stations.pulse(now_s, bool(alive), hold_infeed, belt)
        if now_s - self._surveyed_s > _SURVEY_S:
            self._surveyed_s = now_s
            with self._surviving("store_failing"):
                self._survey(now_s, hold_infeed, belt[0] if belt else None)
                self._keep_house(now_s)

    @contextmanager
    def _surviving(self, problem: str) -> Iterator[None]:
        """What failed for want of disk is tried again at the next turn."""
        try:
            yield
        except (sqlite3.OperationalError, OSError) as error:
            problem = "store_failing" if isinstance(error, sqlite3.Error) else problem
            if problem not in self._failures:
                log.error(problem, why=str(error))
            self._failures[problem] = time.monotonic(), str(error)

    def _follow_choices(self) -> None:
        product = self._catalogue.current
        self._ledger.follow(product)
        self._catalogue.forget_all_but({entry.product for entry in self._stations.core.entries})
        self.metrics.using(product)
        log.info("product", name=product.name, **product.made_with())

    def _store_settled(self, now_s: float) -> None:
        while entry := self._stations.core.settled():
            cutter = min(self._cutters, key=lambda each: (not each.alive(now_s), each.load))
            record = self._ledger.store(entry, self._catalogue.by_key[entry.product], cutter, now_s)
            self._stations.core.stored()
            if not record:
                self.metrics.gaps.labels(entry.refusal).inc()
                continue
            self._recent.append((now_s, record))
            self.metrics.sheet_stored(record)
            if self._settings.camera.source != "folder":  # its pictures come round again
                self._dirt.see(record)
            log.info(
                "sheet",
                sheet_id=record.sheet_id,
                outcome=record.outcome,
                reason=record.reason,
                punches=len(record.patches),
            )

    def _survey(self, now_s: float, hold_infeed: bool, belt: BeltState | None) -> None:
        camera, ports = self._stations.camera(now_s), self._stations.worker_ports(now_s)
        recent = [record for at_s, record in self._recent if now_s - at_s < _RECENT_S]
        unseen = [record.reason for record in recent if record.outcome == "not_inspected"]
        patched = [record for record in recent if record.patches]
        self._failures = {problem: each for problem, each in self._failures.items() if now_s - each[0] < 2}
        free_bytes, calibration = shutil.disk_usage(self._settings.data_dir).free, self._catalogue.current.calibration
        found: dict[str, object] = {
            **{problem: why for problem, (_, why) in self._failures.items()},
            "camera_down": not camera,
            "camera_fault": camera and camera.fault and f"{camera.fault.replace('_', ' ')} {camera.detail}",
            "no_worker": not ports,
            "cutter_down": ", ".join(cutter.name for cutter in self._cutters if not cutter.alive(now_s)),
            "not_inspecting": len(unseen) >= 3 and unseen[-1].replace("_", " "),
            "lens_dirt": ", ".join(where_in_view(spot, calibration.mm_per_px) for spot in self._dirt.found_px[:3]),
            "hold_infeed": hold_infeed,
            "disk_low": free_bytes < self._settings.store.free_gb * 0.9e9,
            "no_templates": sum("no_templates" in record.flags for record in patched) >= 3,
            "no_stock": bool(patched)
            and "no_plugs" in patched[-1].flags
            and "no_templates" not in patched[-1].flags
            and any(c.settings.punch for c in self._cutters),
        }
        targets = [("camera", camera.metrics_port if camera else 0), *(("worker", port) for port in ports)]
        targets += [("cutter", cutter.metrics_port) for cutter in self._cutters if cutter.alive(now_s)]
        self.health = Health(
            at_s=now_s,
            problems=[Problem(code, "" if detail is True else str(detail)) for code, detail in found.items() if detail],
            moving=bool(recent) and now_s - self._recent[-1][0] < 10,
            belt_running=belt.running if belt else None,
            product=self._catalogue.current.name,
            observing=not any(cutter.settings.punch for cutter in self._cutters),
            targets=[(process, port) for process, port in targets if port],
        )
        backlogs = {cutter.name: cutter.backlog for cutter in self._cutters}
        self.metrics.survey(
            self.health, len(ports), self._stations.core.waiting, backlogs, free_bytes, self._stations.wire.rejected
        )

    def _keep_house(self, now_s: float) -> None:
        if now_s - self._pruned_s > _PRUNE_S:
            self._pruned_s = now_s
            self.metrics.pictures.set(pictures.prune(self._database, self._settings.data_dir, self._settings.store))
            strips = [row for row in stock.loaded(self._database) if row["id"] in self._catalogue.current.strips]
            self.metrics.stock.set(sum(max(row["usable_m2"] - row["used_m2"], 0) for row in strips))
