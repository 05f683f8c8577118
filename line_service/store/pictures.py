"""Each sheet's pictures, within a quota. Only what the database lists is ever deleted."""

import shutil
import sqlite3
from collections.abc import Mapping
from contextlib import suppress
from enum import IntEnum
from pathlib import Path

from line_service.record import Plug
from line_service.settings import StoreSettings

SHEET_FILE = "sheet.jpg"
_KEPT_SHARE = 0.8  # of the quota at most, so that recent sheets can always be looked at and flagged
_MOST_AT_ONCE = 20


class Keep(IntEnum):
    """Why a sheet's pictures are kept. The lowest go first."""

    RECENT = 0
    SAMPLE = 1
    UNSURE = 2
    FLAGGED = 3


def template_file(patch_id: int) -> str:
    return f"template-{patch_id}.png"


def plug_file(patch_id: int, plug: Plug) -> str:
    """Named by the place too, since the controller may have to reserve another than the worker drew."""
    return f"plug-{patch_id}-{plug.centre_mm[0]:.0f}-{plug.centre_mm[1]:.0f}.jpg"


def folder_of(sheet_id: str) -> Path:
    """From the data folder."""
    run, _, position = sheet_id.partition("-")
    return Path("pictures", run, position[:-6], position)


def save(data_dir: Path, sheet_id: str, files: Mapping[str, bytes | memoryview], settings: StoreSettings) -> bool:
    """All or nothing. A sheet's record and job do not depend on its pictures."""
    folder = data_dir / folder_of(sheet_id)
    try:
        if shutil.disk_usage(data_dir).free < settings.free_gb * 1e9 / 2:
            return False
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (folder / name).write_bytes(content)
    except OSError:
        discard(data_dir, sheet_id)
        return False
    return True


def discard(data_dir: Path, sheet_id: str) -> None:
    shutil.rmtree(folder := data_dir / folder_of(sheet_id), ignore_errors=True)
    with suppress(OSError):
        folder.parent.rmdir()  # if it is now empty


def note(database: sqlite3.Connection, sequence: int, size_bytes: int, keep: Keep) -> None:
    database.execute("INSERT INTO pictures VALUES (?, ?, ?)", [sequence, size_bytes, keep])


def flag(database: sqlite3.Connection, sequence: int, what: str) -> bool:
    """Returns whether the sheet still has its pictures."""
    with database:
        database.execute(
            "INSERT OR IGNORE INTO flags SELECT sequence, ? FROM sheets WHERE sequence = ?", [what, sequence]
        )
        return bool(
            database.execute("UPDATE pictures SET keep = ? WHERE sequence = ?", [Keep.FLAGGED, sequence]).rowcount
        )


def prune(database: sqlite3.Connection, data_dir: Path, settings: StoreSettings) -> int:
    """Deletes a few of the oldest, if the quota or the floor asks for it. Returns the bytes then held."""
    held, kept = database.execute("SELECT total(bytes), total(bytes * (keep > 0)) FROM pictures").fetchone()
    quota = settings.pictures_gb * 1e9
    excess = max(held - quota, settings.free_gb * 1e9 - shutil.disk_usage(data_dir).free)
    rows = database.execute(
        """SELECT sequence, sheet_id, bytes FROM pictures JOIN sheets USING (sequence) LEFT JOIN jobs USING (sequence)
        WHERE keep >= ? AND state IS NOT 'queued' ORDER BY keep, pictures.sequence LIMIT ?""",
        [held > quota and kept > _KEPT_SHARE * quota, _MOST_AT_ONCE * (excess > 0)],
    ).fetchall()
    with database:
        for sequence, sheet_id, size_bytes in rows:
            if excess > 0:
                discard(data_dir, sheet_id)
                database.execute("DELETE FROM pictures WHERE sequence = ?", [sequence])
                excess, held = excess - size_bytes, held - size_bytes
    return int(held)


def kept(database: sqlite3.Connection, least: Keep) -> list[sqlite3.Row]:
    query = (
        "SELECT sequence, sheet_id, keep FROM pictures JOIN sheets USING (sequence) WHERE keep >= ? ORDER BY sequence"
    )
    return database.execute(query, [least]).fetchall()
