"""Writes, reads and searches sheets' records."""

import zlib
from collections.abc import Iterator

from line_service.domain.record import StoredSheet
from line_service.store.database import Database, Row

PAGE = 50
_LAST = 2**62


def add(database: Database, sheet: StoredSheet) -> int:
    """Returns the sheet's place in belt order."""
    row = (
        sheet.sheet_id,
        sheet.identity.plc_id,
        sheet.captured_at.timestamp(),
        sheet.outcome,
        sheet.reason,
        sheet.grade_before,
        sheet.grade_after,
        sheet.area_m2,
        len(sheet.patches),
        sheet.simulated,
    )
    sequence = database.execute("INSERT INTO sheets VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid or 0
    packed = zlib.compress(sheet.model_dump_json().encode(), 3)
    database.execute("INSERT INTO records VALUES (?, ?)", [sequence, packed])
    width, length = sheet.size_mm or (1, 1)
    places = [(sequence, d.kind, d.outline_mm[0][0] / width, d.outline_mm[0][1] / length) for d in sheet.defects]
    database.executemany("INSERT INTO defects VALUES (?, ?, ?, ?)", places)
    return sequence


def exists(database: Database, sheet_id: str) -> bool:
    return database.execute("SELECT 1 FROM sheets WHERE sheet_id = ?", [sheet_id]).fetchone() is not None


def get(database: Database, sequence: int) -> StoredSheet | None:
    return next((sheet for _, sheet in between(database, sequence, sequence)), None)


def last_sequence(database: Database) -> int:
    return int(database.execute("SELECT coalesce(max(sequence), 0) FROM sheets").fetchone()[0])


def between(database: Database, first: int = 0, last: int = _LAST) -> Iterator[tuple[int, StoredSheet]]:
    """In belt order. It reads a page at a time, so that a slow reader does not make the write-ahead log grow."""
    query = "SELECT sequence, zlib_json FROM records WHERE sequence BETWEEN ? AND ? LIMIT 200"
    while rows := database.execute(query, [first, last]).fetchall():
        for sequence, packed in rows:
            yield sequence, StoredSheet.model_validate_json(zlib.decompress(packed))
        first = rows[-1]["sequence"] + 1


def latest(database: Database, count: int) -> Iterator[StoredSheet]:
    """In belt order."""
    query = "SELECT coalesce(min(sequence), 0) FROM (SELECT sequence FROM sheets ORDER BY sequence DESC LIMIT ?)"
    (first,) = database.execute(query, [count]).fetchone()
    return (sheet for _, sheet in between(database, first))


def search(
    database: Database,
    *,
    since: float | None = None,
    until: float | None = None,
    outcome: str = "",
    grade: str = "",
    id_: str = "",
) -> list[Row]:
    """The latest page of sheets that match. `id_` is a sheet's own, or the PLC's."""
    given = {
        "sheets.at >= :since": since,
        "sheets.at < :until": until,
        "outcome = :outcome": outcome,
        "grade_after = :grade": grade,
    }
    unindexed = "+" if id_ else ""  # a plus keeps SQLite from choosing any other index than the ids'
    tests = [unindexed + test for test, value in given.items() if value]
    if id_:
        tests.append("(sheet_id = :id OR plc_id = :id)")
    query = f"""SELECT sheets.*, jobs.state, reviews.at AS reviewed_at
        FROM sheets LEFT JOIN jobs USING (sequence) LEFT JOIN reviews USING (sequence)
        WHERE {" AND ".join(tests) or "TRUE"} ORDER BY {unindexed}sheets.at DESC LIMIT {PAGE}"""
    values = {"since": since, "until": until, "outcome": outcome, "grade": grade, "id": id_}
    return database.execute(query, values).fetchall()


def recent_defects(database: Database, count: int = 3000) -> list[Row]:
    """Where they lay, as shares of their sheet's width and length."""
    return database.execute("SELECT * FROM defects ORDER BY rowid DESC LIMIT ?", [count]).fetchall()
