"""The controller's one loop."""

import shutil
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime

import structlog

from line_service.config.settings import Settings
from line_service.controller.dispatch import Dispatcher
from line_service.controller.ledger import Ledger
from line_service.controller.repeats import RepeatTracker
from line_service.controller.stations import Stations
from line_service.cutter.links import open_link
from line_service.domain.belt import BeltState
from line_service.domain.codes import Outcome, Reason
from line_service.domain.record import StoredSheet
from line_service.monitoring.diagnosis import Observations, diagnose
from line_service.monitoring.health import Health
from line_service.monitoring.metrics import Metrics
from line_service.runtime.locks import lock
from line_service.runtime.service import Service
from line_service.store import numbering, pictures, stock
from line_service.store.catalogue import Catalogue
from line_service.store.database import StoreUnavailable, connect
from line_service.store.soundness import StoreWatch

_TURN_S = 0.02
_HEALTH_EVERY_S = 0.25
_PRUNE_EVERY_S = 1
_DRAIN_S = 3
_FAILURE_LASTS_S = 2

log = structlog.get_logger()


class Controller:
    """Takes sightings, leases them to workers, stores their outcomes and dispatches their jobs, on one thread."""

    def __init__(self, settings: Settings, resources: ExitStack) -> None:
        self._settings = settings
        resources.enter_context(lock(settings.data_dir, "controller"))
        self._database = database = resources.enter_context(closing(connect(settings.data_dir, create=True)))
        numbering.skip_ahead(database, datetime.now(UTC))
        self._watch = StoreWatch(settings.data_dir)
        self.metrics = Metrics(settings)
        self.health = Health()
        self._catalogue = Catalogue(settings, database)
        self._ledger = Ledger(settings, database)
        self._repeats = RepeatTracker(self._catalogue.current.calibration.mm_per_px)
        self._stations = Stations(settings, self._catalogue, self._ledger, self._repeats)
        resources.callback(self._stations.wire.close)
        self._cutters: list[Dispatcher] = []
        for name, cutter in settings.cutters.items():
            link = resources.enter_context(closing(open_link(settings, name)))
            dispatcher = Dispatcher(name, cutter, link, database, settings.data_dir, self.metrics)
            dispatcher.recover(time.monotonic(), settings.travel_s)
            self._cutters.append(dispatcher)
        # A sheet whose job went to an observer would pass unpunched.
        self._takers = [cutter for cutter in self._cutters if cutter.settings.punch] or self._cutters
        self._recent: deque[tuple[float, StoredSheet]] = deque(maxlen=10)
        self._failures: dict[str, tuple[float, str]] = {}  # by problem: when it last came, and its cause
        self._checked_s = 0.0
        self._pruned_s = 0.0
        self._follow_choices()

    def run(self, service: Service) -> None:
        while service.running():
            self._turn()
        self._stations.accepting = False
        until_s = time.monotonic() + _DRAIN_S
        while self._stations.core.entries and time.monotonic() < until_s:
            self._turn()
        self._stations.core.refuse_all(Reason.SHUTDOWN)
        self._turn()

    def _turn(self) -> None:
        stations = self._stations
        with self._surviving("store_failing"):
            for letter in stations.wire.receive(_TURN_S):
                stations.hear(letter, time.monotonic())
        now_s = time.monotonic()
        stations.lease(now_s)
        with self._surviving("store_failing"):
            self._notice_choices()
            self._store_settled(now_s)
        with self._surviving("store_failing"):
            self._watch.check()  # between a job's commit and its offer

        alive = [cutter for cutter in self._cutters if cutter.alive(now_s)]
        takers_alive = [cutter for cutter in self._takers if cutter in alive]
        hold_infeed = all(cutter.workload.full for cutter in takers_alive or self._takers)
        for cutter in self._cutters:
            with self._surviving("link_failing"):
                cutter.turn(now_s, hold_infeed, self._catalogue.choices.void_through)
        belt = next((cutter.belt for cutter in alive if cutter.belt), None)
        stations.pulse(now_s, bool(takers_alive), hold_infeed, belt)

        if now_s - self._checked_s > _HEALTH_EVERY_S:
            self._checked_s = now_s
            with self._surviving("store_failing"):
                self._check_health(now_s, hold_infeed, belt[0] if belt else None)
                self._keep_house(now_s)

    @contextmanager
    def _surviving(self, problem: str) -> Iterator[None]:
        """What failed for want of disk is tried again at the next turn."""
        try:
            yield
        except (StoreUnavailable, OSError) as error:
            problem = "store_failing" if isinstance(error, StoreUnavailable) else problem
            if problem not in self._failures:
                log.error(problem, why=str(error))
            self._failures[problem] = time.monotonic(), str(error)

    def _notice_choices(self) -> None:
        clearances = self._catalogue.choices.clearances
        if self._catalogue.refresh():
            self._follow_choices()
        if self._catalogue.choices.clearances != clearances:
            self._stations.core.refuse_all(Reason.LINE_CLEARED)

    def _follow_choices(self) -> None:
        product = self._catalogue.current
        self._ledger.follow(product)
        self._catalogue.forget_all_but({entry.product for entry in self._stations.core.entries})
        self.metrics.using(product)
        log.info("product", name=product.name, **product.made_with())

    def _store_settled(self, now_s: float) -> None:
        while entry := self._stations.core.settled():
            cutter = min(self._takers, key=lambda each: (not each.alive(now_s), each.workload))
            sheet = self._ledger.store(entry, self._catalogue.by_key[entry.product], cutter, now_s)
            self._stations.core.stored()
            if sheet:
                self._note(sheet, now_s)
            else:
                self.metrics.gaps.labels(entry.refusal).inc()

    def _note(self, sheet: StoredSheet, now_s: float) -> None:
        self._recent.append((now_s, sheet))
        self.metrics.sheet_stored(sheet)
        comes_round_again = self._settings.camera.source == "folder"
        if sheet.outcome is not Outcome.NOT_INSPECTED and not comes_round_again:
            self._repeats.see(sheet.defects)
        log.info(
            "sheet", sheet_id=sheet.sheet_id, outcome=sheet.outcome, reason=sheet.reason, punches=len(sheet.patches)
        )

    def _check_health(self, now_s: float, hold_infeed: bool, belt: BeltState | None) -> None:
        self._failures = {code: each for code, each in self._failures.items() if now_s - each[0] < _FAILURE_LASTS_S}
        failures = {code: why for code, (_, why) in self._failures.items()}
        if self._ledger.picture_failure:
            failures["pictures_failing"] = self._ledger.picture_failure
        if misread := [problem for cutter in self._cutters if (problem := cutter.rejections.recent(now_s))]:
            failures["cutter_misread"] = "; ".join(misread)
        seen = Observations(
            now_s=now_s,
            product=self._catalogue.current,
            camera=self._stations.camera(now_s),
            worker_ports=self._stations.worker_ports(now_s),
            cutter_ports={cutter.name: cutter.metrics_port for cutter in self._cutters if cutter.alive(now_s)},
            recent=list(self._recent),
            failures=failures,
            repeats_px=self._repeats.confirmed_px,
            belt=belt,
            hold_infeed=hold_infeed,
            free_bytes=shutil.disk_usage(self._settings.data_dir).free,
        )
        self.health = diagnose(seen, self._settings)
        self.metrics.health_checked(self.health, seen)
        self.metrics.queues(
            waiting=self._stations.core.waiting,
            backlogs={cutter.name: cutter.workload.jobs for cutter in self._cutters},
            rejections=self._stations.wire.rejected,
        )

    def _keep_house(self, now_s: float) -> None:
        if now_s - self._pruned_s > _PRUNE_EVERY_S:
            self._pruned_s = now_s
            self.metrics.pictures.set(pictures.prune(self._database, self._settings.data_dir, self._settings.store))
            strips = [row for row in stock.loaded(self._database) if row["id"] in self._catalogue.current.strips]
            self.metrics.stock.set(sum(max(row["usable_m2"] - row["used_m2"], 0) for row in strips))
