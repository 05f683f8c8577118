"""ZeroMQ sockets that carry one validated JSON header and any number of byte strings."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import structlog
import zmq
import zmq.auth
from pydantic import BaseModel, TypeAdapter, ValidationError
from zmq.auth.thread import ThreadAuthenticator

from configs import UserError
from line_service.transport.keys import ALLOWED, keys_for

_MOST_HEADER_BYTES = 16_000_000
_MOST_AT_ONCE = 64  # so that one busy peer cannot keep a loop from its other work

T = TypeVar("T")


class Letter(NamedTuple, Generic[T]):
    """A message, its sender if this end listens, and the byte strings that followed it."""

    peer: bytes
    message: T
    parts: list[memoryview]


class RawWire:
    """Never blocks. What cannot be sent is dropped: every protocol on top of this repeats what matters."""

    def __init__(self, endpoint: str, keys: Path | None, *, listen: bool, most_mb: int = 200) -> None:
        self._listens = listen
        self._context = zmq.Context()
        self._gate: ThreadAuthenticator | None = None
        self.socket = socket = self._context.socket(zmq.ROUTER if listen else zmq.DEALER)
        socket.linger = 200  # ms
        socket.maxmsgsize = most_mb * 10**6
        socket.sndhwm = 8  # the default of a thousand would be gigabytes of frames
        socket.rcvhwm = 4
        socket.ipv6 = "[" in endpoint
        socket.tcp_keepalive = 1  # notices a pulled cable in five seconds
        socket.tcp_keepalive_idle = 2
        socket.tcp_keepalive_intvl = 1
        socket.tcp_keepalive_cnt = 3
        if keys := keys_for(endpoint, keys):
            self._encrypt(keys)
        try:
            if listen:
                socket.router_handover = True  # a peer with a fixed id may be back before its old connection has died
                socket.bind(endpoint)
            else:
                socket.connect(endpoint)
        except zmq.ZMQError as error:
            self.close()
            raise UserError(f"cannot use {endpoint}: {zmq.strerror(error.errno or 0)}") from None

    def _encrypt(self, keys: Path) -> None:
        own = keys / ("server.key_secret" if self._listens else "client.key_secret")
        self.socket.curve_publickey, self.socket.curve_secretkey = _read_key(own)
        if self._listens:
            self._gate = ThreadAuthenticator(self._context)
            self._gate.start()
            self._gate.configure_curve(location=keys / ALLOWED)
            self.socket.curve_server = True
        else:
            self.socket.curve_serverkey, _ = _read_key(keys / "server.key")

    def send(self, message: BaseModel, parts: Sequence[Any] = (), peer: bytes | None = None) -> bool:
        """The parts are not copied, so nothing may change them afterwards."""
        address = [peer] if peer else []
        try:
            self.socket.send_multipart([*address, message.model_dump_json().encode(), *parts], zmq.NOBLOCK, copy=False)
        except zmq.Again:
            return False
        return True

    def receive_raw(self, timeout_s: float = 0) -> Iterator[Letter[bytes]]:
        """Waits only for the first."""
        for turn in range(_MOST_AT_ONCE):
            if not self.socket.poll(0 if turn else round(1000 * timeout_s)):
                return
            frames = self.socket.recv_multipart(copy=False)
            peer = frames.pop(0).bytes if self._listens else b""
            header = frames[0].bytes if len(frames[0]) <= _MOST_HEADER_BYTES else b""
            yield Letter(peer, header, [frame.buffer for frame in frames[1:]])

    def close(self) -> None:
        self.socket.close()
        if self._gate:
            self._gate.stop()
        self._context.term()


class Wire(RawWire, Generic[T]):
    """Gives only the messages that it `expects`, and counts the others."""

    def __init__(self, endpoint: str, keys: Path | None, expects: TypeAdapter[T], *, listen: bool) -> None:
        super().__init__(endpoint, keys, listen=listen)
        self.rejected = 0
        self._expects = expects

    def receive(self, timeout_s: float = 0) -> Iterator[Letter[T]]:
        """Waits only for the first."""
        for peer, header, parts in self.receive_raw(timeout_s):
            try:
                message = self._expects.validate_json(header)
            except ValidationError as error:
                self._reject(error)
            else:
                yield Letter(peer, message, parts)

    def _reject(self, error: ValidationError) -> None:
        self.rejected += 1
        if self.rejected.bit_count() == 1:  # ever more rarely, so that a flood cannot fill the log
            structlog.get_logger().warning("message_rejected", count=self.rejected, why=error.errors()[0]["msg"][:200])


def _read_key(path: Path) -> tuple[bytes, bytes | None]:
    """The public half, and the secret half if the file holds it."""
    try:
        return zmq.auth.load_certificate(path)
    except ValueError:
        raise UserError(f"{path} is not a key that `veneer keys` made") from None
