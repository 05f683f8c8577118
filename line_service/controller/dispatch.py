"""Drains one cutter's outbox in belt order, and stores what the cutter did."""

import math
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import structlog

from line_service.config.settings import CutterSettings
from line_service.controller.rejections import Rejections
from line_service.cutter.protocol import Accepted, Envelope, Link, Signals, Status
from line_service.domain.belt import BeltState
from line_service.domain.files import folder_of
from line_service.domain.job import Job, JobState, Report
from line_service.monitoring.metrics import Metrics
from line_service.store import jobs
from line_service.store.database import Database

_BEAT_S = 0.25
_RESEND_S = 0.5
_ALIVE_S = 2
_LONGEST_LOGGED = 500

log = structlog.get_logger()


@dataclass
class _OpenJob:
    job: Job
    until_s: float  # for its acceptance, and then for its report
    accepted: bool = False
    offered_s: float | None = None


class Workload(NamedTuple):
    """The cutter with the least gets the next job."""

    full: bool
    punches: int
    jobs: int


class Dispatcher:
    """The controller's end of one cutter: its open jobs, and what it last said."""

    def __init__(
        self, name: str, settings: CutterSettings, link: Link, database: Database, data_dir: Path, metrics: Metrics
    ) -> None:
        self.name = name
        self.settings = settings
        self.belt: tuple[BeltState, float] | None = None  # and when it was reported
        self.metrics_port = 0
        self.rejections = Rejections(name, database, metrics)
        self._link = link
        self._database = database
        self._data_dir = data_dir
        self._metrics = metrics
        self._open: dict[int, _OpenJob] = {}  # by sequence
        self._heard_s = -math.inf
        self._beat = 0
        self._beat_s = 0.0

    def recover(self, now_s: float, travel_s: float) -> None:
        """The cutter may have any job that was open. Each has only what is left of its time, by the wall clock."""
        for job, accepted in jobs.still_open(self._database, self.name):
            age_s = time.time() - job.captured_at.timestamp()
            allowed_s = travel_s + self.settings.report_s if accepted else travel_s
            left_s = allowed_s - age_s if age_s >= 0 else -math.inf  # a clock that was set back tells no age
            self._open[job.sequence] = _OpenJob(job, now_s + left_s, accepted, offered_s=-math.inf)

    def alive(self, now_s: float) -> bool:
        return now_s - self._heard_s < _ALIVE_S

    @property
    def workload(self) -> Workload:
        punches = sum(len(each.job.punches) for each in self._open.values())
        return Workload(len(self._open) >= self.settings.buffer, punches, len(self._open))

    def add(self, job: Job, until_s: float) -> None:
        """The job is already committed."""
        self._open[job.sequence] = _OpenJob(job, until_s)

    def turn(self, now_s: float, hold_infeed: bool, void_through: int) -> None:
        if now_s - self._beat_s > _BEAT_S:
            self._beat_s = now_s
            self._beat += 1
            self._link.signal(Signals(beat=self._beat, hold_infeed=hold_infeed, void_through=void_through))
        self._listen(now_s)
        for entry in list(self._open.values()):
            if entry.job.sequence <= void_through and not entry.accepted:
                self._give_up(entry, "voided")
            elif now_s > entry.until_s:
                self._give_up(entry, "expired")
        if self.alive(now_s):
            self._offer_next(now_s)

    def _listen(self, now_s: float) -> None:
        for message in self._link.poll():
            if isinstance(message, Status):
                self._heard_s = now_s
                self.metrics_port = message.metrics_port
                self.belt = (message.belt, now_s) if message.belt else None
            elif isinstance(message, Accepted):
                self._accept(message.sequence, now_s)
            else:
                self._answer(message, now_s)

    def _answer(self, envelope: Envelope, now_s: float) -> None:
        problem = self._close(envelope.report) if envelope.report else envelope.problem
        if problem:
            self.rejections.note(envelope, problem, now_s)
        self._link.answer(envelope, problem)

    def _accept(self, sequence: int, now_s: float) -> None:
        entry = self._open.get(sequence)
        if entry and entry.offered_s is not None and not entry.accepted:
            entry.accepted = True
            entry.until_s = now_s + self.settings.report_s
            jobs.accept(self._database, sequence)

    def _offer_next(self, now_s: float) -> None:
        first = next((entry for entry in self._open.values() if not entry.accepted), None)
        if first and (first.offered_s is None or now_s - first.offered_s > _RESEND_S):
            first.offered_s = now_s
            folder = self._data_dir / folder_of(first.job.sheet_id)
            files = [folder / punch.template for punch in first.job.punches if punch.template]
            self._link.offer(first.job, {file.name: file.read_bytes() for file in files if file.exists()})

    def _give_up(self, entry: _OpenJob, state: JobState) -> None:
        """Only the cutter knows what became of a job that it may have received."""
        state = state if entry.offered_s is None else "unknown"
        job = entry.job
        self._close(Report(sequence=job.sequence, sheet_id=job.sheet_id, state=state, detail="no word from the cutter"))

    def _close(self, report: Report) -> str:
        """Returns why the report was not taken as it stood, if it was not."""
        state, dies, problem = jobs.close(self._database, self.name, report)
        self._metrics.job_reported(self.name, state, dies)
        if state and state != "applied":
            detail = problem or report.detail[:_LONGEST_LOGGED]
            log.warning("job_not_applied", cutter=self.name, sheet_id=report.sheet_id, state=state, detail=detail)
        entry = self._open.get(report.sequence)
        if entry and entry.job.sheet_id == report.sheet_id:
            del self._open[report.sequence]
            self._link.withdraw(report.sequence)
        return problem
