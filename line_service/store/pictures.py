"""Each sheet's pictures, within a quota. Only what the database lists is ever deleted."""

import errno
import shutil
from collections.abc import Mapping
from contextlib import suppress
from enum import IntEnum
from pathlib import Path

from line_service.config.settings import StoreSettings
from line_service.domain.files import folder_of
from line_service.store.database import Database, Row

_KEPT_SHARE = 0.8  # of the quota at most, so that recent sheets can always be looked at and flagged
_MOST_AT_ONCE = 20


class Keep(IntEnum):
    """Why a sheet's pictures are kept. The lowest go first."""

    RECENT = 0
    SAMPLE = 1
    UNSURE = 2
    FLAGGED = 3


def save(data_dir: Path, sheet_id: str, files: Mapping[str, bytes | memoryview], settings: StoreSettings) -> None:
    """All or nothing. Raises OSError."""
    folder = data_dir / folder_of(sheet_id)
    try:
        if shutil.disk_usage(data_dir).free < settings.free_gb * 1e9 / 2:
            raise OSError(errno.ENOSPC, "Less than half of store.free_gb is free")
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (folder / name).write_bytes(content)
    except OSError:
        discard(data_dir, sheet_id)
        raise


def discard(data_dir: Path, sheet_id: str) -> None:
    folder = data_dir / folder_of(sheet_id)
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        folder.parent.rmdir()  # if it is now empty


def note(database: Database, sequence: int, size_bytes: int, keep: Keep) -> None:
    database.execute("INSERT INTO pictures VALUES (?, ?, ?)", [sequence, size_bytes, keep])


def flag(database: Database, sequence: int, what: str) -> None:
    """An operator's remark on a sheet, which keeps its pictures for retraining."""
    with database:
        query = "INSERT OR IGNORE INTO flags SELECT sequence, ? FROM sheets WHERE sequence = ?"
        database.execute(query, [what, sequence])
        database.execute("UPDATE pictures SET keep = ? WHERE sequence = ?", [Keep.FLAGGED, sequence])


def flags_of(database: Database, sequence: int) -> list[str]:
    return [flag for (flag,) in database.execute("SELECT flag FROM flags WHERE sequence = ?", [sequence])]


def prune(database: Database, data_dir: Path, settings: StoreSettings) -> int:
    """Deletes a few of the oldest, if the quota or the floor asks for it. Returns the bytes then held."""
    held, kept = database.execute("SELECT total(bytes), total(bytes * (keep > 0)) FROM pictures").fetchone()
    quota = settings.pictures_gb * 1e9
    excess = max(held - quota, settings.free_gb * 1e9 - shutil.disk_usage(data_dir).free)
    if excess <= 0:
        return int(held)
    kept_crowd_out_recent = held > quota and kept > _KEPT_SHARE * quota
    rows = database.execute(
        """SELECT sequence, sheet_id, bytes FROM pictures JOIN sheets USING (sequence) LEFT JOIN jobs USING (sequence)
        WHERE keep >= ? AND state IS NOT 'queued' ORDER BY keep, pictures.sequence LIMIT ?""",
        [Keep.SAMPLE if kept_crowd_out_recent else Keep.RECENT, _MOST_AT_ONCE],
    ).fetchall()
    freed = 0
    with database:
        for sequence, sheet_id, size_bytes in rows:
            if freed >= excess:
                break
            discard(data_dir, sheet_id)
            database.execute("DELETE FROM pictures WHERE sequence = ?", [sequence])
            freed += size_bytes
    return int(held - freed)


def kept(database: Database, least: Keep) -> list[Row]:
    query = (
        "SELECT sequence, sheet_id, keep FROM pictures JOIN sheets USING (sequence) WHERE keep >= ? ORDER BY sequence"
    )
    return database.execute(query, [least]).fetchall()
