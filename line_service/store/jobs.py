"""The outbox of jobs, and what the cutter did with each."""

from line_service.domain.job import Job, Report
from line_service.store.database import Database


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


def close(database: Database, cutter: str, report: Report) -> list[str] | None:
    """Returns the die of each punch confirmed, or None if the report is not news. Only `unknown` can be corrected."""
    row = database.execute(
        "SELECT json, state FROM jobs JOIN sheets USING (sequence) WHERE sequence = ? AND sheet_id = ? AND cutter = ?",
        [report.sequence, report.sheet_id, cutter],
    ).fetchone()
    if not row or not row["json"] or row["state"] == report.state:
        return None
    made = [punch for punch in Job.model_validate_json(row["json"]).punches if punch.id in report.punched]
    with database:
        kept = row["json"] if report.state == "unknown" else None
        database.execute(
            "UPDATE jobs SET state = ?, detail = ?, json = ? WHERE sequence = ?",
            [report.state, report.detail, kept, report.sequence],
        )
        database.executemany(
            "INSERT OR IGNORE INTO punches VALUES (?, ?, ?)", [(report.sequence, punch.id, punch.die) for punch in made]
        )
    return [punch.die for punch in made]


def result(database: Database, sequence: int) -> dict[str, object] | None:
    row = database.execute("SELECT cutter, state, detail FROM jobs WHERE sequence = ?", [sequence]).fetchone()
    punched = [patch for (patch,) in database.execute("SELECT patch_id FROM punches WHERE sequence = ?", [sequence])]
    return dict(row) | {"punched": punched} if row else None
