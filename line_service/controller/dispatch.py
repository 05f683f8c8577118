"""Drains one cutter's outbox in belt order, and stores what the cutter did."""

import sqlite3
from dataclasses import dataclass
from pathlib import Path

import structlog

from line_service.cutter.protocol import Accepted, Job, Link, Report, Signals, State, Status
from line_service.messages import BeltState
from line_service.monitoring.metrics import Metrics
from line_service.settings import CutterSettings
from line_service.store import jobs
from line_service.store.pictures import folder_of

_BEAT_S, _RESEND_S, _ALIVE_S = 0.25, 0.5, 2

log = structlog.get_logger()


@dataclass
class _Open:
    job: Job
    until_s: float  # for its acceptance, and then for its report
    accepted: bool = False
    offered_s: float | None = None


class Dispatcher:
    def __init__(
        self,
        name: str,
        settings: CutterSettings,
        link: Link,
        database: sqlite3.Connection,
        data_dir: Path,
        metrics: Metrics,
    ) -> None:
        self.name, self.settings, self.link = name, settings, link
        self._database, self._data_dir, self._metrics = database, data_dir, metrics
        self._open: dict[int, _Open] = {}
        self._heard_s, self._signals_s, self._beat = -float("inf"), 0.0, 0
        self.belt: tuple[BeltState, float] | None = None  # and when it was reported
        self.metrics_port = 0

    def recover(self, now_s: float, travel_s: float) -> None:
        """The cutter may have any job that was open. Offering one again is safe: it knows each by its sheet."""
        for job, accepted in jobs.still_open(self._database, self.name):
            self._open[job.sequence] = _Open(
                job, now_s + (self.settings.report_s if accepted else travel_s), accepted, -float("inf")
            )

    def alive(self, now_s: float) -> bool:
        return now_s - self._heard_s < _ALIVE_S

    @property
    def backlog(self) -> int:
        return len(self._open)

    @property
    def load(self) -> tuple[bool, int, int]:
        return (
            self.backlog >= self.settings.buffer,
            sum(len(each.job.punches) for each in self._open.values()),
            self.backlog,
        )

    def add(self, job: Job, until_s: float) -> None:
        """The job is already committed."""
        self._open[job.sequence] = _Open(job, until_s)

    def turn(self, now_s: float, hold_infeed: bool, void_through: int) -> None:
        if now_s - self._signals_s > _BEAT_S:
            self._signals_s, self._beat = now_s, self._beat + 1
            self.link.signal(Signals(beat=self._beat, hold_infeed=hold_infeed, void_through=void_through))
        for message in self.link.poll():
            if isinstance(message, Status):
                self._heard_s, self.metrics_port = now_s, message.metrics_port
                self.belt = (message.belt, now_s) if message.belt else None
            elif isinstance(message, Accepted):
                if (entry := self._open.get(message.sequence)) and entry.offered_s is not None and not entry.accepted:
                    entry.accepted, entry.until_s = True, now_s + self.settings.report_s
                    jobs.accept(self._database, message.sequence)
            else:
                self._close(message)
                self.link.confirm(message)
        for entry in list(self._open.values()):
            if entry.job.sequence <= void_through and not entry.accepted:
                self._give_up(entry, "voided")
            elif now_s > entry.until_s:
                self._give_up(entry, "expired")
        first = next((entry for entry in self._open.values() if not entry.accepted), None)
        if first and self.alive(now_s) and (first.offered_s is None or now_s - first.offered_s > _RESEND_S):
            first.offered_s = now_s
            files = [
                self._data_dir / folder_of(first.job.sheet_id) / punch.template
                for punch in first.job.punches
                if punch.template
            ]
            self.link.offer(first.job, {file.name: file.read_bytes() for file in files if file.exists()})

    def _give_up(self, entry: _Open, state: State) -> None:
        """Only the cutter knows what became of a job that it may have received."""
        state = state if entry.offered_s is None else "unknown"
        self._close(
            Report(
                sequence=entry.job.sequence, sheet_id=entry.job.sheet_id, state=state, detail="no word from the cutter"
            )
        )

    def _close(self, report: Report) -> None:
        if (dies := jobs.close(self._database, self.name, report)) is not None:
            self._metrics.job_closed(self.name, report.state, dies)
            if report.state != "applied":
                log.warning(
                    "job_not_applied",
                    sheet_id=report.sheet_id,
                    cutter=self.name,
                    state=report.state,
                    detail=report.detail,
                )
        if (entry := self._open.get(report.sequence)) and entry.job.sheet_id == report.sheet_id:
            del self._open[report.sequence]
