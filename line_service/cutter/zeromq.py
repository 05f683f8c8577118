"""The ZeroMQ link: the controller listens, and the cutter connects with a DEALER socket."""

from pathlib import Path

from pydantic import BaseModel

from line_service.cutter.protocol import FROM_CUTTER, Confirmed, FromCutter, Signals
from line_service.domain.job import Job, Report
from line_service.transport.wire import Wire


class ZeromqLink:
    """Answers whichever peer spoke last."""

    def __init__(self, endpoint: str, keys: Path | None) -> None:
        self._wire = Wire(endpoint, keys, FROM_CUTTER, listen=True, most_mb=1)
        self._peer = b""

    def offer(self, job: Job, templates: dict[str, bytes]) -> None:
        self._send(job, [templates.get(punch.template or "", b"") for punch in job.punches])

    def withdraw(self, sequence: int) -> None:
        """Nothing stays on offer between messages."""

    def signal(self, signals: Signals) -> None:
        self._send(signals, [])

    def poll(self) -> list[FromCutter]:
        letters = list(self._wire.receive())
        self._peer = letters[-1].peer if letters else self._peer
        return [letter.message for letter in letters]

    def confirm(self, report: Report) -> None:
        self._send(Confirmed(sequence=report.sequence), [])

    def close(self) -> None:
        self._wire.close()

    def _send(self, message: BaseModel, parts: list[bytes]) -> None:
        if self._peer:
            self._wire.send(message, parts, self._peer)
