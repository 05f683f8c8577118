"""A consistent copy of a data folder, taken while the line runs."""

import shutil
from contextlib import closing, suppress
from pathlib import Path

from configs import UserError
from line_service.domain.files import folder_of
from line_service.store import pictures
from line_service.store.database import FILE, connect


def backup(data_dir: Path, out: Path, all_pictures: bool) -> int:
    """Returns the number of sheets. The copy is itself a data folder."""
    if out.exists() and any(out.iterdir()):
        raise UserError(f"{out} is not empty")
    with closing(connect(data_dir)) as live:
        out.mkdir(parents=True, exist_ok=True)
        partial = out / f"{FILE}.partial"
        live.execute("VACUUM INTO ?", [str(partial)])
    partial.rename(out / FILE)
    with closing(connect(out)) as copy:
        copy.execute("PRAGMA journal_mode = WAL")
        with copy:
            if not all_pictures:
                copy.execute("DELETE FROM pictures WHERE keep = ?", [pictures.Keep.RECENT])
            # A restored line must not send these again: the cutter will have dealt with them since.
            copy.execute(
                "UPDATE jobs SET state = 'unknown', detail = 'open at the backup' WHERE state IN ('queued', 'accepted')"
            )
        for row in pictures.kept(copy, pictures.Keep.RECENT):
            with suppress(FileNotFoundError, shutil.Error):  # pruned since
                shutil.copytree(data_dir / folder_of(row["sheet_id"]), out / folder_of(row["sheet_id"]))
        return int(copy.execute("SELECT count(*) FROM sheets").fetchone()[0])
