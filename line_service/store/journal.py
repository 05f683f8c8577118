"""The simulated cutter's own memory, which outlasts its process as a real one's must."""

import sqlite3
from pathlib import Path

from line_service.domain.job import Job, Report


class Journal:
    """Each job that the cutter has taken, and its report, by sheet."""

    def __init__(self, path: Path) -> None:
        self._database = sqlite3.connect(path, isolation_level=None)
        self._database.executescript(
            """PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
            CREATE TABLE IF NOT EXISTS jobs (
                sheet_id TEXT PRIMARY KEY, sequence INTEGER, job TEXT, report TEXT, confirmed INTEGER
            );
            CREATE INDEX IF NOT EXISTS unconfirmed ON jobs (sequence) WHERE NOT confirmed"""
        )

    def take(self, job: Job) -> bool:
        """False if it has seen this sheet's job before."""
        row = job.sheet_id, job.sequence, job.model_dump_json()
        return bool(self._database.execute("INSERT OR IGNORE INTO jobs VALUES (?, ?, ?, NULL, 0)", row).rowcount)

    def note(self, report: Report) -> None:
        self._database.execute(
            "UPDATE jobs SET report = ?, job = NULL WHERE sheet_id = ?", [report.model_dump_json(), report.sheet_id]
        )

    def confirm(self, sequence: int) -> None:
        self._database.execute(
            "UPDATE jobs SET confirmed = 1 WHERE sequence = ? AND NOT confirmed AND job IS NULL", [sequence]
        )

    def unconfirmed(self) -> tuple[list[Job], list[Report]]:
        """The jobs not begun, and the reports that the controller has not stored."""
        rows = self._database.execute("SELECT job, report FROM jobs WHERE NOT confirmed ORDER BY sequence").fetchall()
        jobs = [Job.model_validate_json(job) for job, _ in rows if job]
        reports = [Report.model_validate_json(report) for _, report in rows if report]
        return jobs, reports
