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
from line_service.keys import ALLOWED, keys_for

_MOST_HEADER_BYTES = 16_000_000
_MOST_AT_ONCE = 64  # so that one busy peer cannot keep a loop from its other work

T = TypeVar("T")


class Letter(NamedTuple, Generic[T]):
    peer: bytes
    message: T
    parts: list[memoryview]


class Wire(Generic[T]):
    """Never blocks. What cannot be sent is dropped: every protocol on top of this repeats what matters."""

    def __init__(
        self, endpoint: str, keys: Path | None, expects: TypeAdapter[T], *, listen: bool, most_mb: int = 200
    ) -> None:
        self._expects, self._listens, self._context = expects, listen, zmq.Context()
        self.socket = socket = self._context.socket(zmq.ROUTER if listen else zmq.DEALER)
        self.rejected, self._gate = 0, None
        socket.linger, socket.maxmsgsize, socket.sndhwm, socket.rcvhwm, socket.ipv6 = (
            200,
            most_mb * 10**6,
            8,
            4,
            "[" in endpoint,
        )
        socket.tcp_keepalive, socket.tcp_keepalive_idle, socket.tcp_keepalive_intvl, socket.tcp_keepalive_cnt = (
            1,
            2,
            1,
            3,
        )
        if keys := keys_for(endpoint, keys):
            socket.curve_publickey, socket.curve_secretkey = zmq.auth.load_certificate(
                keys / f"{'server' if listen else 'client'}.key_secret"
            )
            if listen:
                self._gate = ThreadAuthenticator(self._context)
                self._gate.start()
                self._gate.configure_curve(location=keys / ALLOWED)
                socket.curve_server = True
            else:
                socket.curve_serverkey = zmq.auth.load_certificate(keys / "server.key")[0]
        try:
            socket.bind(endpoint) if listen else socket.connect(endpoint)
        except zmq.ZMQError as error:
            self.close()
            raise UserError(f"cannot use {endpoint}: {zmq.strerror(error.errno or 0)}") from None

    def send(self, message: BaseModel, parts: Sequence[Any] = (), peer: bytes | None = None) -> bool:
        """The parts are not copied, so nothing may change them afterwards."""
        try:
            self.socket.send_multipart(
                [*([peer] if peer else []), message.model_dump_json().encode(), *parts], zmq.NOBLOCK, copy=False
            )
        except zmq.Again:
            return False
        return True

    def receive(self, timeout_s: float = 0) -> Iterator[Letter[T]]:
        for turn in range(_MOST_AT_ONCE):
            if not self.socket.poll(0 if turn else round(1000 * timeout_s)):
                return
            frames = self.socket.recv_multipart(copy=False)
            peer = frames.pop(0).bytes if self._listens else b""
            try:
                message = self._expects.validate_json(frames[0].bytes if len(frames[0]) <= _MOST_HEADER_BYTES else b"")
            except ValidationError as error:
                self.rejected += 1
                if self.rejected.bit_count() == 1:  # ever more rarely, so that a flood cannot fill the log
                    structlog.get_logger().warning(
                        "message_rejected", count=self.rejected, why=error.errors()[0]["msg"][:200]
                    )
            else:
                yield Letter(peer, message, [frame.buffer for frame in frames[1:]])

    def close(self) -> None:
        self.socket.close()
        if self._gate:
            self._gate.stop()
        self._context.term()
