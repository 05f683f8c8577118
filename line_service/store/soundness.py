"""Whether the store is still there, and whole."""

import zlib
from contextlib import closing
from pathlib import Path

from line_service.domain.base import digest
from line_service.store.database import FILE, IN_USE, Database, StoreError, StoreLostError, connect


class StoreWatch:
    """SQLite goes on committing to a file that was deleted or replaced, so the controller has to look."""

    def __init__(self, data_dir: Path) -> None:
        """For a store that is open and has been written to."""
        self._files = {path: _identity(path) for path in (data_dir / FILE, data_dir / f"{FILE}-wal")}
        (data_dir / IN_USE).touch()

    def check(self) -> None:
        for path, identity in self._files.items():
            if _identity(path) != identity:
                raise StoreLostError(f"{path} was deleted or replaced while the line ran")


def verify(data_dir: Path) -> int:
    """Reads the whole store, and returns the number of its sheets. Raises StoreLostError."""
    with closing(connect(data_dir)) as database:
        try:
            _verify(database)
        except (StoreError, zlib.error) as error:
            raise StoreLostError(f"{data_dir / FILE} is damaged: {error}") from None
        return int(database.execute("SELECT count(*) FROM sheets").fetchone()[0])


def _verify(database: Database) -> None:
    (finding,) = database.execute("PRAGMA quick_check(1)").fetchone()
    if finding != "ok":
        raise StoreError(finding.splitlines()[-1])
    # SQLite checks how its pages hang together, and not what a long value holds.
    for (packed,) in database.execute("SELECT zlib_json FROM records"):
        zlib.decompress(packed)
    for key, content in database.execute("SELECT key, content FROM blobs"):
        if digest(content) != key:
            raise StoreError(f"the model or strip {key} has changed")


def _identity(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except (FileNotFoundError, NotADirectoryError):
        return None
