"""The controller's metrics."""

import time
from functools import partial
from typing import get_args

from prometheus_client import Counter, Gauge, Histogram, Info

from line_service.config.product import Product
from line_service.config.settings import Settings
from line_service.domain.codes import Outcome
from line_service.domain.job import JobState
from line_service.domain.record import Record
from line_service.monitoring.diagnosis import Observations
from line_service.monitoring.health import ADVICE, Health
from line_service.monitoring.stations import new_registry

_IN_USE_S = 900
_SECONDS = 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 1, 1.5, 2, 3, 5, 10


class Metrics:
    """Everything that the controller exports, in one `registry`."""

    def __init__(self, settings: Settings) -> None:
        self.registry = new_registry()
        counter = partial(Counter, namespace="veneer", registry=self.registry)
        gauge = partial(Gauge, namespace="veneer", registry=self.registry)
        histogram = partial(Histogram, namespace="veneer", registry=self.registry, buckets=_SECONDS)
        self._sheets = counter("sheets", "Sheets with a stored outcome.", ["outcome"])
        self._unseen = counter("not_inspected", "Sheets not inspected.", ["reason"])
        self._held = counter("held", "Sheets held for a person.", ["reason"])
        self._grades = counter("grades", "Sheets by grade, before and after their planned patches.", ["when", "grade"])
        self._area = counter("inspected_square_meters", "Veneer inspected.")
        self._defects = counter("defects", "Defects found.", ["kind"])
        self._jobs = counter("jobs", "Jobs, by what the cutter did.", ["cutter", "state"])
        self._punches = counter("punches", "Punches that a cutter confirmed.", ["die"])
        self._patches = counter("patches", "Patches planned, by the most that went with them.", ["with"])
        self._shadow = counter("shadow_sheets", "Sheets that a shadow detector also graded.", ["agrees"])
        self._rejected = counter("rejected_messages", "Messages that were not valid.")
        self.cutter_rejections = counter("cutter_rejections", "Messages of a cutter that were not taken.", ["cutter"])
        self.gaps = counter("gaps", "Stretches of belt that the camera did not see.", ["reason"])
        self._stages = histogram("stage_seconds", "A worker's time on one sheet.", ["stage"])
        self._latency = histogram("latency_seconds", "From a sheet's last frame to its job.")
        self._brightness = gauge("brightness", "Of the last sheet, 0 to 255.")
        self._focus = gauge("focus", "Of the last sheet: fine contrast over coarse.")
        self._problems = gauge("problem", "1 while the problem lasts.", ["problem"])
        self._checked = gauge("survey_timestamp_seconds", "When the controller's loop last checked the line.")
        self._last_sheet = gauge("last_sheet_timestamp_seconds", "When the last outcome was stored.")
        self._in_use = gauge(
            "line_in_use", "1 while the PLC says that the belt runs or, with no PLC, for 15 minutes after a sheet."
        )
        self._workers = gauge("workers", "Workers ready or busy.")
        self._queue = gauge("waiting_sheets", "Sheets that wait for a worker.")
        self._backlog = gauge("cutter_backlog_jobs", "Jobs not yet reported.", ["cutter"])
        self._free = gauge("disk_free_bytes", "On the data folder's disk.")
        self.pictures = gauge("pictures_bytes", "Pictures kept.")
        self.stock = gauge("stock_square_meters", "Usable stock left, offcuts included.")
        self._product = Info("veneer_product", "What the line is running.", registry=self.registry)
        gauge("travel_seconds", "From the camera to the cutter.").set(settings.travel_s)
        self._sheet_s = -float("inf")
        self._rejections = 0
        # A counter that first appears at 1 shows no increase, so each known label starts at 0.
        for outcome in Outcome:
            self._sheets.labels(outcome)
        for cutter in settings.cutters:
            self.cutter_rejections.labels(cutter)
            for state in get_args(JobState):
                self._jobs.labels(cutter, state)
        self._unseen.labels("overload")
        self._held.labels("unexplained")
        self.gaps.labels("camera_start")

    def using(self, product: Product) -> None:
        self._product.info({"product": product.name, **product.made_with()})
        for die in product.patcher.dies:
            self._punches.labels(die.name)

    def sheet_stored(self, record: Record) -> None:
        self._sheets.labels(record.outcome).inc()
        self._last_sheet.set_to_current_time()
        self._sheet_s = time.monotonic()
        if record.quality:
            self._brightness.set(record.quality.brightness)
            self._focus.set(record.quality.focus)
        if record.outcome is Outcome.NOT_INSPECTED:
            self._unseen.labels(record.reason).inc()
            return
        self._area.inc(record.area_m2)
        if record.graded:
            self._grades.labels("before", record.grade_before or "reject").inc()
            self._grades.labels("after", record.grade_after or "reject").inc()
        else:
            self._held.labels(record.reason).inc()
        for defect in record.defects:
            self._defects.labels(defect.kind).inc()
        for patch in record.patches:
            without_plug = "template" if patch.template else "nothing"
            self._patches.labels("plug" if patch.plug else without_plug).inc()
        for stage, seconds in record.seconds.items():
            histogram = self._latency if stage == "total" else self._stages.labels(stage)
            histogram.observe(seconds)
        if shadow := record.shadow:
            agrees = (shadow.grade_after, shadow.punches) == (record.grade_after, len(record.patches))
            self._shadow.labels("true" if agrees else "false").inc()

    def job_reported(self, cutter: str, state: JobState | None, dies: tuple[str, ...]) -> None:
        if state:
            self._jobs.labels(cutter, state).inc()
        for die in dies:
            self._punches.labels(die).inc()

    def problems_checked(self, health: Health) -> None:
        for code in ADVICE:
            self._problems.labels(code).set(any(problem.code == code for problem in health.problems))
        self._checked.set_to_current_time()

    def health_checked(self, health: Health, seen: Observations) -> None:
        self.problems_checked(health)
        had_a_sheet_lately = time.monotonic() - self._sheet_s < _IN_USE_S
        self._in_use.set(had_a_sheet_lately if health.belt_running is None else health.belt_running)
        self._workers.set(len(seen.worker_ports))
        self._free.set(seen.free_bytes)

    def queues(self, waiting: int, backlogs: dict[str, int], rejections: int) -> None:
        self._queue.set(waiting)
        self._rejected.inc(rejections - self._rejections)
        self._rejections = rejections
        for cutter, backlog in backlogs.items():
            self._backlog.labels(cutter).set(backlog)
