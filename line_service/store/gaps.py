"""The stretches of belt that the camera did not see."""

from line_service.domain.codes import Reason
from line_service.domain.record import Identity
from line_service.store.database import Database, Row
from line_service.store.state import Bookmark


def add(database: Database, reason: Reason, last: Bookmark, until: Identity, at: float) -> None:
    """The gap runs from the `last` sighting stored. In a new run, its start has no position."""
    after_mm = last.position_mm if last.run == until.run else None
    row = reason, until.run, after_mm, until.position_mm, last.at, at
    database.execute("INSERT INTO gaps VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)


def every(database: Database) -> list[Row]:
    return database.execute("SELECT * FROM gaps ORDER BY id").fetchall()


def latest(database: Database, count: int) -> list[Row]:
    return database.execute("SELECT * FROM gaps ORDER BY until DESC LIMIT ?", [count]).fetchall()
