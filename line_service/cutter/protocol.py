"""The job, and what the two ends of any link say about it."""

from datetime import datetime
from typing import Annotated, Literal, Protocol

import numpy as np
from pydantic import Field, TypeAdapter

from line_service.messages import BeltState
from line_service.product import Product
from line_service.record import Appearance, Frozen, Outcome, Patch, Plug, Point, Record
from line_service.store.pictures import template_file

State = Literal["applied", "partial", "refused", "expired", "voided", "unknown"]
Sequence = Annotated[int, Field(ge=0, lt=2**62)]


class Punch(Frozen):
    id: int = Field(description="Punches are listed, and numbered from 1, in the order to make them")
    die: str
    centre_mm: Point = Field(description="In the sheet's frame")
    angle_deg: float = Field(description="Of the die's long axis, from +x towards +y")
    head_mm: Point = Field(description="The centre in the cutter's calibrated frame")
    head_angle_deg: float
    outline_mm: list[Point]
    template: str | None = Field(description="The name of a 256 x 256 PNG that travels with the job")
    appearance: Appearance | None
    plug: Plug | None


class Job(Frozen):
    """One sheet's punches. Apply it at most once, and only to the sheet that it names."""

    type: Literal["job"] = "job"
    version: Literal[1] = 1
    sequence: Sequence = Field(description="Rises in belt order")
    sheet_id: str
    plc_id: str | None = Field(description="If given, the sheet is the one with this id")
    position_mm: int = Field(description="Otherwise it is the one that passed the camera at this belt position")
    size_mm: Point = Field(description="Refuse a sheet of another size")
    outcome: Outcome
    grade: str | None = Field(description="Once every punch is made")
    grade_unpatched: str | None
    observe: bool = Field(description="The link is only observing, so the punches were left out")
    simulated: bool = Field(description="Not from a real camera: a real machine must refuse it")
    captured_at: datetime
    recipe_id: str
    configuration_id: str
    punches: list[Punch]

    @classmethod
    def of(cls, record: Record, sequence: int, product: Product, punch: bool) -> "Job":
        assert record.identity and record.size_mm and record.captured_at
        return cls(
            sequence=sequence,
            sheet_id=record.sheet_id,
            plc_id=record.identity.plc_id,
            position_mm=record.identity.position_mm,
            size_mm=record.size_mm,
            outcome=record.outcome,
            grade=record.grade_after if punch else record.grade_before,
            grade_unpatched=record.grade_before,
            observe=not punch,
            simulated=record.simulated,
            captured_at=record.captured_at,
            recipe_id=record.made_with["recipe_id"],
            configuration_id=product.name,
            punches=[_punch(patch, np.array(product.calibration.sheet_to_cutter)) for patch in record.patches if punch],
        )


def _punch(patch: Patch, to_cutter: np.ndarray) -> Punch:
    axis = to_cutter[:, :2] @ [np.cos(np.radians(patch.angle_deg)), np.sin(np.radians(patch.angle_deg))]
    return Punch(
        **{
            key: getattr(patch, key)
            for key in ("id", "die", "centre_mm", "angle_deg", "outline_mm", "appearance", "plug")
        },
        head_mm=(to_cutter @ [*patch.centre_mm, 1]).round(2).tolist(),
        head_angle_deg=round(np.degrees(np.arctan2(axis[1], axis[0])), 2) % 360,
        template=template_file(patch.id) if patch.template else None,
    )


class Signals(Frozen):
    """The controller's heartbeat."""

    type: Literal["signals"] = "signals"
    beat: int
    hold_infeed: bool
    void_through: int  # jobs up to this sequence must not be applied


class Confirmed(Frozen):
    """The report on this job is stored, and need not be sent again."""

    type: Literal["confirmed"] = "confirmed"
    sequence: Sequence


class Status(Frozen):
    """The cutter's heartbeat."""

    type: Literal["status"] = "status"
    beat: int = 0
    belt: BeltState | None = None
    metrics_port: int = Field(0, ge=0, le=65535)


class Accepted(Frozen):
    type: Literal["accepted"] = "accepted"
    sequence: Sequence


class Report(Frozen):
    type: Literal["report"] = "report"
    sequence: Sequence
    sheet_id: str
    state: State
    punched: list[int] = []
    detail: str = Field("", max_length=500)


FromCutter = Status | Accepted | Report
FROM_CUTTER: TypeAdapter[FromCutter] = TypeAdapter(Annotated[FromCutter, Field(discriminator="type")])
TO_CUTTER: TypeAdapter[Job | Signals | Confirmed] = TypeAdapter(
    Annotated[Job | Signals | Confirmed, Field(discriminator="type")]
)


class Link(Protocol):
    """No method waits for the cutter. A job is offered again until it is accepted, and the next only then."""

    def offer(self, job: Job, templates: dict[str, bytes]) -> None: ...

    def signal(self, signals: Signals) -> None: ...

    def poll(self) -> list[FromCutter]: ...

    def confirm(self, report: Report) -> None: ...

    def close(self) -> None: ...
