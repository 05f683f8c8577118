"""The outbox of jobs, and what the cutter did with each."""

from typing import NamedTuple

from line_service.domain.job import Job, JobState, Report
from line_service.store.database import Database


class Closing(NamedTuple):
    """What a report changed."""

    state: JobState | None = None  # the job's, if it is a new one
    dies: tuple[str, ...] = ()  # of each punch newly confirmed
    problem: str = ""  # why the report was not taken as it stood


def add(database: Database, cutter: str, job: Job) -> None:
    database.execute("INSERT INTO jobs VALUES (?, ?, 'queued', '', ?)", [job.sequence, cutter, job.model_dump_json()])


def still_open(database: Database, cutter: str) -> list[tuple[Job, bool]]:
    """Each with whether the cutter has accepted it."""
    rows = database.execute(
        "SELECT json, state FROM jobs WHERE cutter = ? AND state IN ('queued', 'accepted') ORDER BY sequence", [cutter]
    )
    return [(Job.model_validate_json(text), state == "accepted") for text, state in rows]


def any_open(database: Database) -> bool:
    return database.execute("SELECT 1 FROM jobs WHERE state IN ('queued', 'accepted')").fetchone() is not None


def accept(database: Database, sequence: int) -> None:
    with database:
        database.execute("UPDATE jobs SET state = 'accepted' WHERE sequence = ? AND state = 'queued'", [sequence])


def close(database: Database, cutter: str, report: Report) -> Closing:
    """Only `unknown` can be corrected. It is also what a report that contradicts its job comes to."""
    query = "SELECT * FROM jobs JOIN sheets USING (sequence) WHERE sequence = ? AND cutter = ?"
    row = database.execute(query, [report.sequence, cutter]).fetchone()
    if not row:
        return Closing(problem=f"this cutter has no job {report.sequence}")
    if row["sheet_id"] != report.sheet_id:
        return Closing(problem=f"job {report.sequence} is for the sheet {row['sheet_id']}")
    known = set(_punched(database, report.sequence))
    if not row["json"]:
        repeat = (report.state, set(report.punched)) == (row["state"], known) and report.detail in ("", row["detail"])
        return Closing(problem="" if repeat else f"job {report.sequence} is already closed as {row['state']}")

    job = Job.model_validate_json(row["json"])
    problem = report.contradiction(job)
    state: JobState = "unknown" if problem else report.state
    made = [punch for punch in job.punches if punch.id in report.punched and not problem]
    with database:
        database.execute(
            "UPDATE jobs SET state = ?, detail = ?, json = ? WHERE sequence = ?",
            [state, problem or report.detail, row["json"] if state == "unknown" else None, report.sequence],
        )
        if state != "unknown":  # the last word replaces whatever was uncertain
            database.execute("DELETE FROM punches WHERE sequence = ?", [report.sequence])
        database.executemany(
            "INSERT OR IGNORE INTO punches VALUES (?, ?, ?)", [(report.sequence, punch.id, punch.die) for punch in made]
        )
    dies = tuple(punch.die for punch in made if punch.id not in known)
    return Closing(state if state != row["state"] else None, dies, problem)


def result(database: Database, sequence: int) -> dict[str, object] | None:
    row = database.execute("SELECT cutter, state, detail FROM jobs WHERE sequence = ?", [sequence]).fetchone()
    return dict(row) | {"punched": _punched(database, sequence)} if row else None


def _punched(database: Database, sequence: int) -> list[int]:
    return [patch for (patch,) in database.execute("SELECT patch_id FROM punches WHERE sequence = ?", [sequence])]
