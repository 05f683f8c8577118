"""A simulated cutter. It reads each sheet's identity from the belt, and refuses what a real one could not do."""

import json
import time
from collections import deque
from datetime import UTC, datetime

import shapely

from camera.sources.belt import PITCH_MM, Belt
from configs import UserError
from line_service.acquisition.sources import read_belt, simulator_setup
from line_service.config.dies import Patcher
from line_service.config.settings import Settings, SimulatedCutter
from line_service.cutter.protocol import TO_CUTTER, Accepted, Confirmed, Status
from line_service.domain.job import Job, JobState, Report
from line_service.domain.record import Identity
from line_service.monitoring.stations import CutterMetrics
from line_service.runtime.service import Service
from line_service.store.journal import Journal
from line_service.transport.wire import Wire

_BEAT_S = 0.25
_RESEND_S = 1
_REPORTS_AT_ONCE = 6  # fewer than the socket queues
_AT_HAND_S = 1  # a sheet not taken in within this time has gone by
_SIZE_TOLERANCE_MM = 10


class CutterSimulator:
    """One cutter's process. Each punch goes into `cutter/punches.jsonl` in the data folder."""

    def __init__(self, settings: Settings, name: str) -> None:
        if name not in settings.cutters:
            raise UserError(f"the config has no cutter named '{name}'")
        self._settings = settings
        self._own = settings.cutters[name].simulated or SimulatedCutter()
        self._buffer = settings.cutters[name].buffer
        self._dies = {die.name for product in settings.products.values() for die in Patcher.load(product.dies).dies}
        folder = settings.data_dir / "cutter"
        folder.mkdir(parents=True, exist_ok=True)
        self._log = folder / "punches.jsonl"
        self._log.touch()
        self._journal = Journal(folder / f"{name}.sqlite")
        self._wire = Wire(settings.cutter_endpoint(name), settings.keys, TO_CUTTER, listen=False)
        self._metrics = CutterMetrics()
        self._belt = read_belt(settings)
        jobs, reports = self._journal.unconfirmed()
        self._waiting = {job.sheet_id: job for job in jobs}  # for their sheets
        self._reports = {report.sequence: (report, 0.0) for report in reports}  # each with when it was last sent
        self._queue: deque[tuple[Job, str]] = deque()  # sheets taken in, each with the identity read from it
        self._punched: list[int] = []  # in the first of those
        self._arrived = -1  # the last sheet on the belt to have come this far
        self._void_through = 0
        self._free_s = 0.0  # when the head can strike again
        self._beat_s = 0.0

    def run(self, service: Service) -> None:
        while service.running():
            self._talk()
            self._take_in(time.monotonic())
            self._punch(time.monotonic())
        self._wire.close()

    def _talk(self) -> None:
        for _, message, _ in self._wire.receive(0.02):
            if isinstance(message, Job):
                if self._journal.take(message):
                    self._waiting[message.sheet_id] = message
                self._wire.send(Accepted(sequence=message.sequence))
            elif isinstance(message, Confirmed):
                self._journal.confirm(message.sequence)
                self._reports.pop(message.sequence, None)
            else:
                self._void_through = message.void_through
        now_s = time.monotonic()
        if now_s - self._beat_s > _BEAT_S:
            self._beat_s = now_s
            self._belt = read_belt(self._settings)
            self._wire.send(Status(metrics_port=self._metrics.port))
        for report, sent_s in list(self._reports.values())[:_REPORTS_AT_ONCE]:
            if now_s - sent_s > _RESEND_S and self._wire.send(report):
                self._reports[report.sequence] = report, now_s

    def _take_in(self, now_s: float) -> None:
        for job in [job for job in self._waiting.values() if job.sequence <= self._void_through]:
            self._finish(self._waiting.pop(job.sheet_id), "voided")
        if not self._settings.camera.simulated or not self._settings.camera.belt.sheets_per_s:
            # With no belt to watch, each sheet comes from a stack when it is called.
            for sheet_id in list(self._waiting):
                self._queue.append((self._waiting.pop(sheet_id), sheet_id))
        elif belt := self._belt:
            at_cutter_s = now_s - self._settings.travel_s
            gone_by = max(self._arrived, belt.latest(at_cutter_s - _AT_HAND_S))
            for index in range(gone_by + 1, belt.latest(at_cutter_s) + 1):
                self._meet(belt, index)
            self._arrived = belt.latest(at_cutter_s)
            for job in list(self._waiting.values()):
                if not job.sheet_id.startswith(belt.run) or job.position_mm <= self._arrived * PITCH_MM:
                    self._finish(self._waiting.pop(job.sheet_id), "expired")

    def _meet(self, belt: Belt, index: int) -> None:
        if self._own.taken_off_every and (index + 1) % self._own.taken_off_every == 0:
            return
        sheet_id = Identity(run=belt.run, position_mm=index * PITCH_MM).sheet_id
        if not (job := self._waiting.pop(sheet_id, None)):
            self._metrics.diverted.inc()
        elif len(self._queue) >= self._buffer:
            self._finish(job, "refused", "no room")
        else:
            self._queue.append((job, sheet_id))

    def _punch(self, now_s: float) -> None:
        while self._queue and now_s >= self._free_s:
            job, sheet_id = self._queue[0]
            if job.sequence <= self._void_through:
                self._finish(job, "partial" if self._punched else "voided", punched=self._punched)
            elif not self._punched and job.expires_at and datetime.now(UTC) > job.expires_at:
                self._finish(job, "expired", "past its expiry")
            elif not self._punched and (objection := self._objection(job)):
                self._finish(job, "refused", objection)
            elif len(self._punched) == len(job.punches):
                self._finish(job, "applied", punched=self._punched)
            else:
                self._strike(job, sheet_id, now_s)
                continue
            self._queue.popleft()
            self._punched = []

    def _strike(self, job: Job, sheet_id: str, now_s: float) -> None:
        # The intent comes first. After a crash this is what gets reported, and the punch is not tried again.
        self._journal.note(Report(sequence=job.sequence, sheet_id=job.sheet_id, state="unknown", punched=self._punched))
        punch = job.punches[len(self._punched)]
        made = {"sheet_id": sheet_id, "patch_id": punch.id, "die": punch.die, "centre_mm": punch.centre_mm}
        with self._log.open("a") as log:
            log.write(json.dumps(made) + "\n")
        self._metrics.punches.inc()
        self._punched.append(punch.id)
        self._free_s = now_s + self._own.punch_s

    def _objection(self, job: Job) -> str:
        if self._settings.camera.source == "simulator":
            true_mm = simulator_setup(self._settings.camera).sheet_mm
            if max(abs(a - b) for a, b in zip(true_mm, job.size_mm, strict=True)) > _SIZE_TOLERANCE_MM:
                return "the sheet is of another size"
        for punch in job.punches:
            if punch.die not in self._dies:
                return f"no die {punch.die}"
            if not shapely.box(0, 0, *job.size_mm).covers(shapely.Polygon(punch.outline_mm)):
                return f"punch {punch.id} is off the sheet"
        return ""

    def _finish(self, job: Job, state: JobState, detail: str = "", punched: list[int] | None = None) -> None:
        report = Report(sequence=job.sequence, sheet_id=job.sheet_id, state=state, detail=detail, punched=punched or [])
        self._journal.note(report)
        self._reports[job.sequence] = report, 0
