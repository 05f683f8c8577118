"""The hot-folder link. Whatever appears in it appears whole."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import ezdxf
from pydantic import ValidationError

from line_service.cutter.protocol import Accepted, FromCutter, Signals, Status
from line_service.domain.job import Job, Report


class FolderLink:
    """Writes each job as a folder, and reads the cutter's status and reports from files."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._accepted: list[FromCutter] = []  # writing a job counts as its acceptance
        self._status = b""
        self._reports: dict[tuple[int, str], Path] = {}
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

    def poll(self) -> list[FromCutter]:
        heard = [*self._accepted, *self._read_status()]
        self._accepted = []
        for path in sorted((self._folder / "reports").glob("*.json"))[:64]:
            with suppress(ValidationError, UnicodeDecodeError, FileNotFoundError):  # still being written
                report = Report.model_validate_json(path.read_text("utf-8-sig"))
                heard.append(report)
                self._reports[report.sequence, report.sheet_id] = path
        return heard

    def confirm(self, report: Report) -> None:
        for mark in (self._folder / ".sent").glob(f"{report.sequence:010d}-*"):
            shutil.rmtree(self._folder / "jobs" / mark.name, ignore_errors=True)
            mark.unlink()
        if path := self._reports.pop((report.sequence, report.sheet_id), None):
            path.unlink(missing_ok=True)

    def close(self) -> None:
        pass

    def _read_status(self) -> list[Status]:
        with suppress(ValidationError, UnicodeDecodeError, FileNotFoundError):
            if (content := (self._folder / "status.json").read_bytes()) != self._status:
                self._status = content
                return [Status.model_validate_json(content.decode("utf-8-sig"))]
        return []


def _name(job: Job) -> str:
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
