"""A hot folder's `reports`. A file leaves it by being stored, or by being moved to `rejected` with the reason."""

import os
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from line_service.cutter.protocol import Envelope
from line_service.cutter.reading import fields_of, read_report

_MOST_AT_ONCE = 64
_MOST_BYTES = 1_000_000
_WRITING_S = 5  # a file that is not JSON may be unfinished, until it has been unchanged for this long


class _Version(NamedTuple):
    inode: int
    size: int
    modified_ns: int

    @classmethod
    def of(cls, path: Path) -> "_Version":
        found = path.lstat()
        return cls(found.st_ino, found.st_size, found.st_mtime_ns)


class _Seen(NamedTuple):
    version: _Version
    first_s: float
    due_s: float  # when to read it again


class ReportTray:
    """No file, however wrong, keeps another from being read."""

    def __init__(self, folder: Path) -> None:
        self._reports = folder / "reports"
        self._rejected = folder / "rejected"
        self._seen: dict[Path, _Seen] = {}

    def read(self) -> list[Envelope]:
        now_s = time.monotonic()
        self._look(now_s)
        due = [path for path, seen in self._seen.items() if seen.due_s <= now_s]
        return [envelope for path in due[:_MOST_AT_ONCE] if (envelope := self._open(path, now_s))]

    def remove(self, envelope: Envelope, problem: str) -> None:
        path = self._reports / envelope.source
        seen = self._seen[path]
        self._seen[path] = seen._replace(due_s=time.monotonic() + _WRITING_S)  # in case it cannot be removed
        with suppress(FileNotFoundError):
            if _Version.of(path) != seen.version:
                return  # written again since it was read
            if problem:
                self._set_aside(path, problem)
            else:
                path.unlink()

    def _look(self, now_s: float) -> None:
        before, self._seen = self._seen, {}
        for path in sorted(self._reports.iterdir()):
            if path.suffix.lower() == ".json":
                with suppress(FileNotFoundError):
                    version, seen = _Version.of(path), before.get(path)
                    self._seen[path] = seen if seen and seen.version == version else _Seen(version, now_s, now_s)

    def _open(self, path: Path, now_s: float) -> Envelope | None:
        seen = self._seen[path]
        try:
            if not path.is_file() or seen.version.size > _MOST_BYTES:
                raise ValueError(f"not a file of up to {_MOST_BYTES} bytes")
            return read_report(fields_of(path.read_bytes()), path.name)
        except (ValueError, OSError) as error:
            if now_s >= seen.first_s + _WRITING_S:
                name = os.fsencode(path.name).decode(errors="replace")
                why = error.strerror if isinstance(error, OSError) else error
                return Envelope(path.name, problem=f"{name}: {why}")
            self._seen[path] = seen._replace(due_s=seen.first_s + _WRITING_S)
            return None

    def _set_aside(self, path: Path, problem: str) -> None:
        """In a folder of its own, since a cutter may use one name for every report."""
        stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        folder = next(each for number in count(1) if not (each := self._rejected / f"{stamp}-{number}").exists())
        folder.mkdir(parents=True)
        try:
            path.rename(folder / path.name)
        except OSError:
            folder.rmdir()
            raise
        (folder / "problem.txt").write_text(f"{problem}\n", "utf-8")
