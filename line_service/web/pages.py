"""The pages that only read."""

import math
import time
from collections import Counter
from contextlib import suppress
from datetime import UTC, date, datetime
from urllib.parse import urlencode

from fastapi import APIRouter, HTTPException, Response

from line_service.domain.codes import Outcome
from line_service.domain.files import folder_of, plug_file
from line_service.store import gaps, jobs, pictures, reviews, sheets, state, stock
from line_service.store.database import Database
from line_service.store.shifts import reports_on
from line_service.web.context import Context, Line, NoRecordsError, Sequence
from line_service.web.rendering import render
from line_service.web.spreadsheet import as_csv

router = APIRouter()
_SHOWN_S = 2  # long enough to take a sheet in, and the most often that one is drawn however many pages are open
_MAP_CELLS = 12
_latest: dict[tuple[str, int], str] = {}


def _sheet(line: Context, database: Database, sequence: int) -> str:
    if not (record := sheets.get(database, sequence)):
        return ""
    folder = folder_of(record.sheet_id)
    present = {file.name for file in (line.settings.data_dir / folder).glob("*")}
    plugs = {patch.id: plug_file(patch.id, patch.plug) for patch in record.patches if patch.plug}
    flags = pictures.flags_of(database, sequence)
    found = {
        "job": jobs.result(database, sequence),
        "flags": flags,
        "review": reviews.result(database, sequence),
        "grades": line.grades(record.product) if record.outcome is Outcome.REVIEW else [],
        "folder": f"/{folder.as_posix()}",
        "present": present,
        "plugs": plugs,
    }
    return render("sheet.html", record=record, sequence=sequence, zone=line.settings.shifts.time_zone, **found)


def _latest_sheet(line: Context) -> str:
    if (key := (str(line.settings.data_dir), int(time.monotonic() / _SHOWN_S))) not in _latest:
        with line.database() as database:
            drawn = _sheet(line, database, sheets.last_sequence(database))
        _latest.clear()
        _latest[key] = drawn
    return _latest.get(key, "")


@router.get("/")
def live(line: Line) -> Response:
    return line.page("live.html", sheet=_latest_sheet(line), follows=True)


@router.get("/now")
def now(line: Line, sheet: bool = False) -> dict[str, str]:
    """The parts of a page that change, for its script to swap in."""
    parts = {"status": render("status.html", health=line.health)}
    if sheet:
        with suppress(NoRecordsError):
            parts["sheet"] = _latest_sheet(line)
    return parts


@router.get("/sheets/{sequence}")
def one_sheet(line: Line, sequence: Sequence) -> Response:
    with line.database() as database:
        if not (drawn := _sheet(line, database, sequence)):
            raise HTTPException(404, "no such sheet")
    return line.page("live.html", sheet=drawn, follows=False)


@router.get("/history")
def history(
    line: Line,
    since: str = "",
    until: str = "",
    outcome: str = "",
    grade: str = "",
    id: str = "",
    before: float = math.inf,
) -> Response:
    try:
        start, end = (
            datetime.fromisoformat(text).replace(tzinfo=line.settings.shifts.time_zone).timestamp() if text else None
            for text in (since, until)
        )
    except (ValueError, OverflowError):
        raise HTTPException(400, "a time is written as 2026-03-01T14:30") from None
    asked = {"since": since, "until": until, "outcome": outcome, "grade": grade, "id": id}
    with line.database() as database:
        rows = sheets.search(
            database,
            since=start,
            until=min(end or math.inf, before),
            outcome=outcome,
            grade=grade.strip(),
            id_=id.strip(),
        )
        defects = sheets.recent_defects(database)
        blind = gaps.latest(database, 5)
    cells = Counter((_map_cell(row["across"]), _map_cell(row["along"])) for row in defects)
    older = urlencode(asked | {"before": rows[-1]["at"]}) if len(rows) == sheets.PAGE else None
    return line.page(
        "history.html",
        rows=rows,
        asked=asked,
        outcomes=list(Outcome),
        older=older,
        cells=cells,
        side=_MAP_CELLS,
        gaps=blind,
    )


def _map_cell(share: float) -> int:
    return min(max(int(share * _MAP_CELLS), 0), _MAP_CELLS - 1)


def _day(text: str) -> date:
    try:
        if 2000 < (day := date.fromisoformat(text)).year < 3000:
            return day
    except ValueError:
        pass
    raise HTTPException(400, "a day is written as 2026-03-01")


@router.get("/report")
def report(line: Line, day: str = "", csv: bool = False) -> Response:
    chosen = _day(day) if day else line.settings.shifts.working_day(datetime.now(UTC))
    with line.database() as database:
        reports = reports_on(database, chosen, line.settings.shifts)
    if csv:
        return Response(
            as_csv(reports),
            headers={"Content-Disposition": f"attachment; filename=shifts-{chosen}.csv"},
            media_type="text/csv",
        )
    return line.page("report.html", day=chosen, reports=reports)


@router.get("/controls")
def controls(line: Line) -> Response:
    with line.database() as database:
        events = state.latest_events(database, 15)
        chosen = state.read(database, state.Choices).product
        current = chosen if chosen in line.settings.products else line.health.product
        return line.page(
            "controls.html",
            products=line.settings.products,
            current=current,
            events=events,
            strips=stock.loaded(database),
        )
