"""What the two ends of any link say about jobs."""

from dataclasses import dataclass
from typing import Annotated, Literal, Protocol

from pydantic import Field, TypeAdapter

from line_service.domain.base import Frozen
from line_service.domain.belt import BeltState
from line_service.domain.job import Job, JobSequence, Report


class Signals(Frozen):
    """The controller's heartbeat."""

    type: Literal["signals"] = "signals"
    beat: int
    hold_infeed: bool
    void_through: int  # jobs up to this sequence must not be applied


class Confirmed(Frozen):
    """The report on this job is stored, and need not be sent again."""

    type: Literal["confirmed"] = "confirmed"
    sequence: JobSequence
    problem: str = ""  # why it is stored only as text, and not as its job's outcome


class Status(Frozen):
    """The cutter's heartbeat."""

    type: Literal["status"] = "status"
    beat: int = 0
    belt: BeltState | None = None
    metrics_port: int = Field(0, ge=0, le=65535)


class Accepted(Frozen):
    """The cutter has stored this job."""

    type: Literal["accepted"] = "accepted"
    sequence: JobSequence


@dataclass(frozen=True)
class Envelope:
    """A report as it arrived, or anything that could not be read. It has either a `report` or a `problem`."""

    source: str  # by which its link finds the sender again
    text: str = ""
    sequence: int | None = None
    report: Report | None = None
    problem: str = ""


Heard = Status | Accepted | Envelope
TO_CUTTER: TypeAdapter[Job | Signals | Confirmed] = TypeAdapter(
    Annotated[Job | Signals | Confirmed, Field(discriminator="type")]
)


class Link(Protocol):
    """No method waits for the cutter. A job is offered again until it is accepted, and the next only then."""

    def offer(self, job: Job, templates: dict[str, bytes]) -> None: ...

    def withdraw(self, sequence: int) -> None:
        """The job is closed, so it must not stay on offer."""

    def signal(self, signals: Signals) -> None: ...

    def poll(self) -> list[Heard]: ...

    def answer(self, envelope: Envelope, problem: str) -> None:
        """For each envelope of the last poll. With no problem, its report is stored as its job's outcome."""

    def close(self) -> None: ...
