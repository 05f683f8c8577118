"""Shift reports as CSV."""

import csv
import io

from line_service.store.shifts import ShiftReport


def as_csv(reports: list[ShiftReport]) -> bytes:
    """With a byte order mark, by which Excel knows UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["shift_start", "shift_end", "table", "item", "value"])
    for report in reports:
        for table, items in report.tables.items():
            for item, value in items.items():
                writer.writerow([report.start.isoformat(), report.end.isoformat(), table, _inert(item), value])
    return text.getvalue().encode("utf-8-sig")


def _inert(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, and turns one like 1/2 into a date."""
    return text if text[:1].isalpha() else f"'{text}"
