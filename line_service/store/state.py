"""Small named values: how far the camera's account is stored, and what people have chosen."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from pydantic import BaseModel

from line_service.domain.base import digest
from line_service.store import numbering
from line_service.store.database import Database, Row

M = TypeVar("M", bound=BaseModel)


class Bookmark(BaseModel):
    """The last sighting stored."""

    session: str = ""
    sequence: int = 0
    run: str = ""
    position_mm: int | None = None
    at: float | None = None


class Choices(BaseModel):
    """The page and the commands write these, and the controller follows them between sheets."""

    revision: int = 0
    product: str | None = None
    detectors: dict[str, list[str]] = {}  # by product: each one promoted, the running one last
    shadows: dict[str, str] = {}  # by product
    clearances: int = 0  # how often the line was cleared
    void_through: int = 0  # the last job before that


def read(database: Database, model: type[M]) -> M:
    row = database.execute("SELECT json FROM state WHERE key = ?", [model.__name__.lower()]).fetchone()
    return model.model_validate_json(row[0]) if row else model()


def write(database: Database, value: BaseModel) -> None:
    database.execute("REPLACE INTO state VALUES (?, ?)", [type(value).__name__.lower(), value.model_dump_json()])


@contextmanager
def choosing(database: Database, what: str) -> Iterator[Choices]:
    """One transaction, in which the choices may be changed. `what` goes in the log."""
    with database:
        database.execute("BEGIN IMMEDIATE")
        choices = read(database, Choices)
        yield choices
        choices.revision += 1
        write(database, choices)
        log_event(database, what)


def log_event(database: Database, what: str) -> None:
    database.execute("INSERT INTO events (at, what) VALUES (?, ?)", [time.time(), what])


def clear_line(database: Database) -> None:
    with choosing(database, "Line cleared: open jobs voided") as choices:
        choices.clearances += 1
        choices.void_through = numbering.highest(database)


def latest_events(database: Database, count: int) -> list[Row]:
    return database.execute("SELECT * FROM events ORDER BY id DESC LIMIT ?", [count]).fetchall()


def put_blob(database: Database, content: bytes) -> str:
    key = digest(content)
    database.execute("INSERT OR IGNORE INTO blobs VALUES (?, ?)", [key, content])
    return key


def get_blob(database: Database, key: str) -> bytes | None:
    row = database.execute("SELECT content FROM blobs WHERE key = ?", [key]).fetchone()
    return bytes(row[0]) if row else None
