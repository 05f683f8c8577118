"""What a cutter is asked to do with a sheet, and what it says that it did."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from line_service.domain.base import Frozen, Point
from line_service.domain.codes import Outcome
from line_service.domain.fitting import Appearance, Plug

JobState = Literal["applied", "partial", "refused", "expired", "voided", "unknown"]
JobSequence = Annotated[int, Field(ge=0, lt=2**62)]


class Punch(Frozen):
    """One stroke of the cutter."""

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
    sequence: JobSequence = Field(description="Rises in belt order, with gaps, and is never issued again")
    sheet_id: str
    plc_id: str | None = Field(description="If given, the sheet is the one with this id")
    position_mm: int = Field(description="Otherwise it is the one that passed the camera at this belt position")
    size_mm: Point = Field(description="Refuse a sheet of another size")
    outcome: Literal[Outcome.CLEAR, Outcome.PATCH, Outcome.DOWNGRADE, Outcome.REJECT]
    grade: str | None = Field(description="Once every punch is made")
    grade_unpatched: str | None
    observe: bool = Field(description="The link is only observing, so the punches were left out")
    simulated: bool = Field(description="Not from a real camera: a real machine must refuse it")
    captured_at: datetime
    expires_at: datetime | None = Field(None, description="Begin no sheet after this: report its job as expired")
    recipe_id: str
    configuration_id: str
    punches: list[Punch]


class Report(Frozen):
    """What became of a job. `punched` holds the ids of the punches made."""

    type: Literal["report"] = "report"
    sequence: JobSequence
    sheet_id: str
    state: JobState
    punched: list[int] = []
    detail: str = ""

    def contradiction(self, job: Job) -> str:
        """Why it cannot be true of the job, if it cannot."""
        planned, punched = {punch.id for punch in job.punches}, set(self.punched)
        if strangers := punched - planned:
            return f"the job has no punch {min(strangers)}"
        if self.state == "applied" and (missing := planned - punched):
            return f"applied, but punch {min(missing)} is not listed"
        if self.state in ("refused", "expired", "voided") and punched:
            return f"{self.state}, but punch {min(punched)} is listed"
        return ""
