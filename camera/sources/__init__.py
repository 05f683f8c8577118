"""Where frames come from: a GenICam camera, or a simulated belt that carries pictures."""

from dataclasses import dataclass
from typing import Literal, Protocol

from camera.formats import RawFrame

FaultKind = Literal["incomplete_frame", "lost_frames", "unknown_age", "silence", "io_error", "absent"]


@dataclass(frozen=True)
class Shot:
    """A frame, with when and where it was taken."""

    frame: RawFrame
    taken_s: float  # on the monotonic clock
    position_mm: float | None = None  # of the belt, if the source knows it
    certain: bool = True  # of both. Otherwise the frame may have waited, and they are those of its arrival


@dataclass(frozen=True)
class Fault:
    """Something that went wrong with the camera, in its place among the frames."""

    kind: FaultKind
    frames: int = 0  # how many it cost, if that is known
    detail: str = ""


class Source(Protocol):
    """Anything that gives frames."""

    def read(self, timeout_s: float) -> list[Shot | Fault]:
        """What happened next, in order. Empty if nothing did."""

    def close(self) -> None:
        """A later `read` opens it again."""
