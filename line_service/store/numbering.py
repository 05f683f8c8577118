"""Sequence numbers that are never issued twice, whatever becomes of the store.

A restored or a new store cannot know what its predecessor issued. So each start skips ahead to a number taken from the
clock, which rises faster than a line uses numbers up.
"""

from datetime import UTC, datetime

from line_service.store.database import Database

_EPOCH = datetime(2025, 1, 1, tzinfo=UTC)
_NUMBERS_PER_S = 4  # few enough to fit a PLC's signed 32 bits until 2042


def highest(database: Database) -> int:
    """No job has a higher number, and every later one will."""
    query = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'sheets'"
    return int(database.execute(query).fetchone()[0])


def skip_ahead(database: Database, now: datetime) -> None:
    by_the_clock = int((now - _EPOCH).total_seconds() * _NUMBERS_PER_S)
    with database:
        last = max(highest(database), by_the_clock)
        database.execute("DELETE FROM sqlite_sequence WHERE name = 'sheets'")
        database.execute("INSERT INTO sqlite_sequence VALUES ('sheets', ?)", [last])
