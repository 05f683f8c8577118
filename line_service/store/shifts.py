"""The shift report, from stored records."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime

from line_service.config.shifts import Shifts
from line_service.domain.codes import Outcome
from line_service.store.database import Database

_TABLES = (
    "Outcomes",
    "Grade before",
    "Grade as planned",
    "Grade as patched",
    "Jobs",
    "Punches confirmed",
    "Held",
    "Held, then graded by a person",
    "Not inspected",
    "Blind gaps",
)
_SHEETS = """
    SELECT outcome, reason, grade_before, grade_after, state, simulated,
        planned = 0 OR state = 'applied'
            AND EXISTS (SELECT 1 FROM punches WHERE punches.sequence = sheets.sequence) AS done,
        count(*) AS sheets, total(area_m2) AS area_m2
    FROM sheets LEFT JOIN jobs USING (sequence) WHERE at >= ? AND at < ? GROUP BY 1, 2, 3, 4, 5, 6, 7
"""
_PUNCHES = "SELECT die, count(*) FROM sheets JOIN punches USING (sequence) WHERE at >= ? AND at < ? GROUP BY die"
_REVIEWS = """
    SELECT coalesce(grade, 'reject'), count(*) FROM sheets JOIN reviews USING (sequence)
    WHERE outcome = 'review' AND sheets.at >= ? AND sheets.at < ? GROUP BY grade
"""
_GAPS = "SELECT reason, count(*) FROM gaps WHERE until >= ? AND until < ? GROUP BY reason"


@dataclass(frozen=True)
class ShiftReport:
    """One shift's counts, by table and then by item."""

    start: datetime
    end: datetime
    tables: Mapping[str, Mapping[str, float]]

    @property
    def hours(self) -> float:
        return (self.end.timestamp() - self.start.timestamp()) / 3600


def reports_on(database: Database, day: date, shifts: Shifts) -> list[ShiftReport]:
    return [_report(database, start, end) for start, end in shifts.on(day)]


def _report(database: Database, start: datetime, end: datetime) -> ShiftReport:
    span = start.timestamp(), end.timestamp()
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    totals: dict[str, float] = {"sheets": 0}
    area_m2 = 0.0
    for group in database.execute(_SHEETS, span):
        sheets = group["sheets"]
        totals["sheets"] += sheets
        if group["simulated"]:
            totals["simulated sheets"] = totals.get("simulated sheets", 0) + sheets
        counts["Outcomes"][group["outcome"]] += sheets
        if group["outcome"] == Outcome.NOT_INSPECTED:
            counts["Not inspected"][group["reason"]] += sheets
            continue
        area_m2 += group["area_m2"]
        if group["outcome"] == Outcome.REVIEW:
            counts["Held"][group["reason"]] += sheets
            continue
        before = group["grade_before"] or "reject"
        after = group["grade_after"] or "reject"
        counts["Grade before"][before] += sheets
        counts["Grade as planned"][after] += sheets
        counts["Grade as patched"][after if group["done"] else before] += sheets
        counts["Jobs"][group["state"]] += sheets
    counts["Punches confirmed"].update(dict(database.execute(_PUNCHES, span).fetchall()))
    for grade, sheets in database.execute(_REVIEWS, span):
        counts["Held, then graded by a person"][grade] += sheets
    counts["Blind gaps"].update(dict(database.execute(_GAPS, span).fetchall()))

    totals["m² inspected"] = round(area_m2, 1)
    totals["punches confirmed"] = counts["Punches confirmed"].total()
    tables = {name: dict(sorted(counts[name].items())) for name in _TABLES}
    return ShiftReport(start, end, {"Totals": totals, **tables})
