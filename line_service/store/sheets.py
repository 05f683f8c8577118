"""Writes and reads sheets' records, and the gaps between them."""

import sqlite3
import zlib
from collections.abc import Iterator

from line_service.record import Identity, Record
from line_service.store.state import Bookmark

PAGE = 50


def add(database: sqlite3.Connection, record: Record) -> int:
    """Returns the sheet's place in belt order."""
    assert record.captured_at and record.identity
    row = [record.sheet_id, record.identity.plc_id, record.captured_at.timestamp(), record.outcome, record.reason]
    row += [record.grade_before, record.grade_after, record.area_m2, len(record.patches), record.simulated]
    sequence = database.execute("INSERT INTO sheets VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid or 0
    database.execute(
        "INSERT INTO records VALUES (?, ?)", [sequence, zlib.compress(record.model_dump_json().encode(), 3)]
    )
    width, length = record.size_mm or (1, 1)
    places = [(sequence, d.kind, d.outline_mm[0][0] / width, d.outline_mm[0][1] / length) for d in record.defects]
    database.executemany("INSERT INTO defects VALUES (?, ?, ?, ?)", places)
    return sequence


def add_gap(database: sqlite3.Connection, reason: str, last: Bookmark, until: Identity, at: float) -> None:
    after_mm = last.position_mm if last.run == until.run else None
    database.execute(
        "INSERT INTO gaps VALUES (NULL, ?, ?, ?, ?, ?, ?)",
        [reason, until.run, after_mm, until.position_mm, last.at, at],
    )


def exists(database: sqlite3.Connection, sheet_id: str) -> bool:
    return database.execute("SELECT 1 FROM sheets WHERE sheet_id = ?", [sheet_id]).fetchone() is not None


def get(database: sqlite3.Connection, sequence: int) -> Record | None:
    return next((record for _, record in between(database, sequence, sequence)), None)


def between(database: sqlite3.Connection, first: int = 0, last: int = 2**62) -> Iterator[tuple[int, Record]]:
    """In belt order. It reads a page at a time, so that a slow reader does not make the write-ahead log grow."""
    while rows := database.execute(
        "SELECT * FROM records WHERE sequence BETWEEN ? AND ? LIMIT 200", [first, last]
    ).fetchall():
        yield from ((sequence, Record.model_validate_json(zlib.decompress(packed))) for sequence, packed in rows)
        first = rows[-1][0] + 1


def search(
    database: sqlite3.Connection,
    *,
    since: float | None = None,
    until: float | None = None,
    outcome: str = "",
    grade: str = "",
    id_: str = "",
) -> list[sqlite3.Row]:
    """The latest page of sheets that match. `id_` is a sheet's own, or the PLC's."""
    given = {"at >= :since": since, "at < :until": until, "outcome = :outcome": outcome, "grade_after = :grade": grade}
    # With an id, the plus keeps SQLite from choosing any other index.
    tests = [f"{'+' * bool(id_)}{test}" for test, value in given.items() if value] + [
        "(sheet_id = :id OR plc_id = :id)"
    ] * bool(id_)
    query = f"""SELECT sheets.*, jobs.state FROM sheets LEFT JOIN jobs USING (sequence)
        WHERE {" AND ".join(tests) or 1} ORDER BY {"+" * bool(id_)}at DESC LIMIT {PAGE}"""
    return database.execute(
        query, {"since": since, "until": until, "outcome": outcome, "grade": grade, "id": id_}
    ).fetchall()


def recent_defects(database: sqlite3.Connection, count: int = 3000) -> list[sqlite3.Row]:
    """Where they lay, as shares of their sheet's width and length."""
    return database.execute("SELECT * FROM defects ORDER BY rowid DESC LIMIT ?", [count]).fetchall()
