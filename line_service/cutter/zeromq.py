"""The ZeroMQ link: the controller listens, and the cutter connects with a DEALER socket."""

from pathlib import Path

from pydantic import BaseModel

from line_service.cutter.protocol import Confirmed, Envelope, Heard, Signals
from line_service.cutter.reading import read_message
from line_service.domain.job import Job
from line_service.transport.wire import RawWire


class ZeromqLink:
    """Jobs and signals go to whichever peer last made sense, and an answer to the peer that it is for."""

    def __init__(self, endpoint: str, keys: Path | None) -> None:
        self._wire = RawWire(endpoint, keys, listen=True, most_mb=1)
        self._peer = b""

    def offer(self, job: Job, templates: dict[str, bytes]) -> None:
        self._send(job, [templates.get(punch.template or "", b"") for punch in job.punches])

    def withdraw(self, sequence: int) -> None:
        """Nothing stays on offer between messages."""

    def signal(self, signals: Signals) -> None:
        self._send(signals, [])

    def poll(self) -> list[Heard]:
        heard: list[Heard] = []
        for peer, header, _ in self._wire.receive_raw():
            messages = read_message(header, peer.hex())
            if any(not isinstance(message, Envelope) or message.report for message in messages):
                self._peer = peer
            heard += messages
        return heard

    def answer(self, envelope: Envelope, problem: str) -> None:
        if envelope.sequence is not None:
            self._wire.send(Confirmed(sequence=envelope.sequence, problem=problem), peer=bytes.fromhex(envelope.source))

    def close(self) -> None:
        self._wire.close()

    def _send(self, message: BaseModel, parts: list[bytes]) -> None:
        if self._peer:
            self._wire.send(message, parts, self._peer)
