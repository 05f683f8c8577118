"""Keeps two of one process off the same data folder."""

import fcntl
from pathlib import Path
from typing import IO

from configs import UserError


def lock(data_dir: Path, role: str) -> IO[str]:
    """Held until the file is closed, or its process dies."""
    data_dir.mkdir(parents=True, exist_ok=True)
    file = (data_dir / f"{role}.lock").open("a")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise UserError(f"another {role} is running on {data_dir}") from None
    return file
