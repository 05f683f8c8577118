"""The hot-folder link. Whatever appears in it appears whole."""

import os
import shutil
import time
from pathlib import Path

import ezdxf

from line_service.cutter.protocol import Accepted, Envelope, Heard, Signals
from line_service.cutter.reading import fields_of, read_status
from line_service.cutter.report_tray import ReportTray
from line_service.domain.job import Job, Report

_STATUS = "status.json"
_FROM_STATUS = ""  # as a source, which is otherwise the name of a report's file
_WRITING_S = 2  # a status may be caught half written, but not for this long


class FolderLink:
    """Writes each job as a folder, and reads the cutter's status and reports from files."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._accepted: list[Heard] = []  # writing a job counts as its acceptance
        self._status = b""
        self._unreadable_s: float | None = None  # since when the status has been
        self._tray = ReportTray(folder)
        for part in "jobs", "reports", ".staging", ".sent":
            (folder / part).mkdir(parents=True, exist_ok=True)
        self._read_status()  # one left from an earlier day is no sign of life

    def offer(self, job: Job, templates: dict[str, bytes]) -> None:
        name = _name(job)
        staged, sent = self._folder / ".staging" / name, self._folder / ".sent" / name
        # The mark outlasts a crash, so a job that the cutter has already taken away is never written twice.
        if not sent.exists():
            staged.mkdir(exist_ok=True)
            _drawing(job, staged / "job.dxf")
            for file, content in (templates | {"job.json": job.model_dump_json(indent=1).encode()}).items():
                (staged / file).write_bytes(content)
            for path in staged.iterdir():
                with path.open("rb") as written:
                    os.fsync(written.fileno())
            sent.touch()
        if staged.exists():
            staged.rename(self._folder / "jobs" / name)
        self._accepted.append(Accepted(sequence=job.sequence))

    def withdraw(self, sequence: int) -> None:
        """A job that is written is accepted, and is the cutter's until it reports."""

    def signal(self, signals: Signals) -> None:
        partial = self._folder / ".staging" / "signals.json"
        partial.write_text(signals.model_dump_json())
        partial.replace(self._folder / "signals.json")

    def poll(self) -> list[Heard]:
        heard = [*self._accepted, *self._read_status(), *self._tray.read()]
        self._accepted = []
        return heard

    def answer(self, envelope: Envelope, problem: str) -> None:
        if envelope.source == _FROM_STATUS:
            return
        if envelope.report and not problem:
            name = _name(envelope.report)  # which the store has matched with a job's
            shutil.rmtree(self._folder / "jobs" / name, ignore_errors=True)
            (self._folder / ".sent" / name).unlink(missing_ok=True)
        self._tray.remove(envelope, problem)

    def close(self) -> None:
        pass

    def _read_status(self) -> list[Heard]:
        try:
            content = (self._folder / _STATUS).read_bytes()
            fields = fields_of(content)
        except FileNotFoundError:
            return []
        except ValueError as error:
            return self._complain(f"{_STATUS}: {error}")
        self._unreadable_s = None
        changed, self._status = content != self._status, content
        return read_status(fields, _FROM_STATUS) if changed else []

    def _complain(self, problem: str) -> list[Heard]:
        now_s = time.monotonic()
        self._unreadable_s = self._unreadable_s or now_s
        if now_s - self._unreadable_s < _WRITING_S:
            return []
        self._unreadable_s = now_s
        return [Envelope(_FROM_STATUS, problem=problem)]


def _name(job: Job | Report) -> str:
    """Never from the PLC's id, which may be any text."""
    return f"{job.sequence:010d}-{job.sheet_id}"


def _drawing(job: Job, path: Path) -> None:
    """In the sheet's own frame, in millimetres, with each punch on a numbered layer."""
    drawing = ezdxf.new(units=ezdxf.units.MM)  # type: ignore[attr-defined]
    width, length = job.size_mm
    shapes = {"SHEET": [(0.0, 0.0), (width, 0), (width, length), (0, length)]}
    for layer, outline in (shapes | {f"PUNCH_{punch.id}": punch.outline_mm for punch in job.punches}).items():
        drawing.layers.add(layer)
        drawing.modelspace().add_lwpolyline(outline, close=True, dxfattribs={"layer": layer})
    drawing.saveas(path)
