"""The shift report, from stored records."""

import csv
import io
import sqlite3
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise

from line_service.settings import Shifts


@dataclass(frozen=True)
class ShiftReport:
    start: datetime
    end: datetime
    tables: Mapping[str, Mapping[str, float]]

    @property
    def hours(self) -> float:
        return (self.end.timestamp() - self.start.timestamp()) / 3600


def shifts_on(day: date, shifts: Shifts) -> list[tuple[datetime, datetime]]:
    """Those that start on `day`, in the mill's time. The last ends on the next day."""
    starts = [datetime.combine(day, start, shifts.time_zone) for start in sorted(set(shifts.starts))]
    # Through UTC, so that a start in a skipped hour shows as the time that the clocks then read.
    bounds = [each.astimezone(UTC).astimezone(shifts.time_zone) for each in (*starts, starts[0] + timedelta(days=1))]
    return list(pairwise(bounds))


def working_day(now: datetime, shifts: Shifts) -> date:
    day = now.astimezone(shifts.time_zone).date()
    return day if now.timestamp() >= shifts_on(day, shifts)[0][0].timestamp() else day - timedelta(days=1)


def report(database: sqlite3.Connection, start: datetime, end: datetime) -> ShiftReport:
    span = start.timestamp(), end.timestamp()
    names = (
        "Totals",
        "Outcomes",
        "Grade before",
        "Grade as planned",
        "Grade as patched",
        "Jobs",
        "Punches confirmed",
        "Not inspected",
        "Blind gaps",
    )
    tables = {name: Counter[str]() for name in names}
    totals, area_m2 = tables["Totals"], 0.0
    totals["sheets"] = 0
    groups = database.execute(
        """SELECT outcome, reason, grade_before, grade_after, state, simulated, count(*), total(area_m2),
            planned = 0 OR state = 'applied'
                AND EXISTS (SELECT 1 FROM punches WHERE punches.sequence = sheets.sequence) AS done
        FROM sheets LEFT JOIN jobs USING (sequence) WHERE at >= ? AND at < ? GROUP BY 1, 2, 3, 4, 5, 6, done""",
        span,
    )
    for outcome, reason, before, after, state, simulated, count, area, done in groups:
        totals.update({"sheets": count} | ({"simulated sheets": count} if simulated else {}))
        tables["Outcomes"][outcome] += count
        if outcome == "not_inspected":
            tables["Not inspected"][reason] += count
            continue
        area_m2 += area
        for table, grade in (
            ("Grade before", before),
            ("Grade as planned", after),
            ("Grade as patched", after if done else before),
        ):
            tables[table][grade or "reject"] += count
        tables["Jobs"][state] += count
    punches = "SELECT die, count(*) FROM sheets JOIN punches USING (sequence) WHERE at >= ? AND at < ? GROUP BY die"
    tables["Punches confirmed"].update(dict(database.execute(punches, span).fetchall()))
    tables["Blind gaps"].update(
        dict(
            database.execute(
                "SELECT reason, count(*) FROM gaps WHERE until >= ? AND until < ? GROUP BY 1", span
            ).fetchall()
        )
    )
    sums = {**totals, "m² inspected": round(area_m2, 1), "punches confirmed": tables["Punches confirmed"].total()}
    return ShiftReport(
        start, end, {name: dict(sorted(table.items())) for name, table in tables.items()} | {"Totals": sums}
    )


def reports_on(database: sqlite3.Connection, day: date, shifts: Shifts) -> list[ShiftReport]:
    return [report(database, *shift) for shift in shifts_on(day, shifts)]


def as_csv(reports: list[ShiftReport]) -> bytes:
    """With a byte order mark, by which Excel knows UTF-8."""
    writer = csv.writer(text := io.StringIO())
    writer.writerow(["shift_start", "shift_end", "table", "item", "value"])
    for each in reports:
        for table, items in each.tables.items():
            writer.writerows(
                [each.start.isoformat(), each.end.isoformat(), table, _inert(item), value]
                for item, value in items.items()
            )
    return text.getvalue().encode("utf-8-sig")


def _inert(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, and turns one like 1/2 into a date."""
    return text if text[:1].isalpha() else f"'{text}"
