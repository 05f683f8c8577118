"""What the line has stored, as files and lines of text."""

from collections.abc import Iterator
from datetime import UTC, date, datetime
from pathlib import Path

from line_service.config.settings import Settings
from line_service.store import gaps, jobs, reviews, sheets
from line_service.store.database import connect
from line_service.store.shifts import reports_on
from line_service.web.rendering import render
from line_service.web.spreadsheet import as_csv


def stored_records(data_dir: Path) -> Iterator[dict[str, object]]:
    """In belt order, each with what its cutter did, or the grade that a person gave it."""
    database = connect(data_dir)
    for sequence, sheet in sheets.between(database):
        since = {"job": jobs.result(database, sequence), "review": reviews.result(database, sequence)}
        yield sheet.model_dump(mode="json") | {"sequence": sequence} | since


def stored_gaps(data_dir: Path) -> Iterator[dict[str, object]]:
    return map(dict, gaps.every(connect(data_dir)))


def write_shift_reports(settings: Settings, day: date | None, out: Path) -> Path:
    """For today's shifts, if no day is given. Returns the files' path, less its ending."""
    day = day or settings.shifts.working_day(datetime.now(UTC))
    reports = reports_on(connect(settings.data_dir), day, settings.shifts)
    out.mkdir(parents=True, exist_ok=True)
    stem = out / f"shifts-{day}"
    stem.with_suffix(".csv").write_bytes(as_csv(reports))
    stem.with_suffix(".html").write_text(render("report-file.html", day=day, reports=reports), "utf-8")
    return stem
