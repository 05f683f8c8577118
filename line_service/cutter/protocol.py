"""What the two ends of any link say about jobs."""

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


FromCutter = Status | Accepted | Report
FROM_CUTTER: TypeAdapter[FromCutter] = TypeAdapter(Annotated[FromCutter, Field(discriminator="type")])
TO_CUTTER: TypeAdapter[Job | Signals | Confirmed] = TypeAdapter(
    Annotated[Job | Signals | Confirmed, Field(discriminator="type")]
)


class Link(Protocol):
    """No method waits for the cutter. A job is offered again until it is accepted, and the next only then."""

    def offer(self, job: Job, templates: dict[str, bytes]) -> None: ...

    def withdraw(self, sequence: int) -> None:
        """The job is closed, so it must not stay on offer."""

    def signal(self, signals: Signals) -> None: ...

    def poll(self) -> list[FromCutter]: ...

    def confirm(self, report: Report) -> None: ...

    def close(self) -> None: ...
