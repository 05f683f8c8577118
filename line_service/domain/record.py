"""The record: all that is known about one sheet, in the one flat form that is stored and printed."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import Field

from camera.quality import Quality
from line_service.domain.base import AffineRows, Frozen, Grain, Point
from line_service.domain.codes import Flag, Outcome, Reason
from line_service.domain.fitting import Patch, fitted_patches
from line_service.domain.plan import Defect, Doubt, Geometry, Limit, Plan, Refusal, Verdict


class Identity(Frozen):
    """A sheet is known by where it is on the belt, and by the PLC's id if there is one."""

    run: str = Field(pattern=r"^[A-Za-z0-9]{1,32}$")
    position_mm: int = Field(gt=-(2**62), lt=2**62)
    plc_id: str | None = Field(None, max_length=200)

    @property
    def sheet_id(self) -> str:
        return f"{self.run}-{self.position_mm:010d}"


class Shadow(Frozen):
    """What a candidate detector made of the same sheet. It never reaches the cutter."""

    detector: str
    outcome: Outcome
    grade_after: str | None
    punches: int


class Record(Frozen):
    """A sheet's stages side by side, for people and their programs. Only `of` makes one, and no stage takes one."""

    schema_version: Literal[1] = 1
    sheet_id: str
    outcome: Outcome
    reason: Reason
    identity: Identity | None = None
    captured_at: datetime | None = None
    simulated: bool = False
    product: str | None = None
    made_with: dict[str, str] = {}  # the recipe, detector, inpainter and calibration, by id
    quality: Quality | None = None
    grain: Grain | None = None
    size_mm: Point | None = None
    out_of_square_mm: float | None = None
    mm_to_px: AffineRows | None = None
    outline_mm: list[Point] = []
    grade_before: str | None = None
    grade_after: str | None = None
    limits_before: list[Limit] = []
    limits_after: list[Limit] = []
    defects: list[Defect] = []
    patches: list[Patch] = []
    doubts: list[Doubt] = []
    flags: list[Flag] = []
    shadow: Shadow | None = None
    seconds: dict[str, float] = {}  # by stage

    @classmethod
    def of(cls, verdict: Verdict, **facts: Any) -> Self:
        """`facts` are the fields that a verdict does not know, and its `patches` and `flags` once they are fitted."""
        if isinstance(verdict, Refusal):
            return cls(outcome=Outcome.NOT_INSPECTED, reason=verdict.reason, **facts)
        fields = dict(verdict.geometry) | dict(verdict)
        del fields["geometry"]
        if isinstance(verdict, Plan) and "patches" not in facts:
            fields["patches"] = fitted_patches(verdict.patches, {}, {}, {})
        return cls(**fields | facts)

    @property
    def geometry(self) -> Geometry | None:
        """None if the sheet was not inspected."""
        if self.outcome is Outcome.NOT_INSPECTED:
            return None
        return Geometry(**{name: getattr(self, name) for name in Geometry.model_fields})

    @property
    def graded(self) -> bool:
        """Only such a sheet gets a job."""
        return self.outcome not in (Outcome.REVIEW, Outcome.NOT_INSPECTED)

    @property
    def area_m2(self) -> float:
        return self.size_mm[0] * self.size_mm[1] / 1e6 if self.size_mm else 0

    def describe(self) -> str:
        """One line for a terminal."""
        if not self.size_mm or self.outcome is Outcome.NOT_INSPECTED:
            return f"not inspected: {self.reason.words}"
        size = f"{self.size_mm[0]:4.0f} x {self.size_mm[1]:4.0f} mm"
        remarks = "".join(f"; {flag.words}" for flag in self.flags if flag not in (Flag.NO_TEMPLATES, Flag.NO_PLUGS))
        if not self.graded:
            return f"{self.outcome:9}  {size}  {self.reason.words}{remarks}"
        grades = f"{self.grade_before or 'reject'} -> {self.grade_after or 'reject'}"
        counts = f"{len(self.defects):3} defects {len(self.patches):3} punches"
        return f"{self.outcome:9}  {size}  grade {grades:14} {counts}{remarks}"


class StoredSheet(Record):
    """The record of a sheet that passed the line's camera."""

    identity: Identity
    captured_at: datetime
    product: str
