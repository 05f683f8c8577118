"""The sheet record: all that is known about one sheet. Lengths are in mm, in the sheet's own frame."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from camera.quality import Quality

Point = tuple[float, float]
Matrix = tuple[tuple[float, float, float], tuple[float, float, float], tuple[float, float, float]]
Outcome = Literal["clear", "patch", "downgrade", "reject", "not_inspected"]
Grain = Literal["along", "across"]  # the belt: that is, along y or along x

SAME_SPOT_MM = 3  # two defects this close in the camera's view may be one speck of dirt


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Defect(Frozen):
    id: int
    kind: str
    confidence: float
    outline_mm: list[Point]
    length_mm: float
    width_mm: float
    through: bool = False  # the belt shows through it
    camera_px: Point | None = None  # its centre in the rectified frame that showed it
    action: Literal["leave", "patch", "cannot_patch"] = "leave"
    reason: str | None = None  # why it cannot be patched


class Limit(Frozen):
    """A rule that kept the sheet from a better grade."""

    grade: str
    rule: str
    found: float
    allowed: float
    defect_ids: list[int]


class Plug(Frozen):
    strip: str
    centre_mm: Point  # across the strip's grain, and along it
    size_mm: Point  # of the rectangle that it uses up
    turn_deg: Literal[0, 180]
    mismatch: float
    skipped_mm: float = 0  # of strip that a forward-only feeder passed over


class Appearance(Frozen):
    """What a plug should look like, for when there is no stock to choose from."""

    colour_lab: tuple[float, float, float]
    grain_contrast: float  # the standard deviation of L*
    grain_spacing_mm: float


class Patch(Frozen):
    id: int
    die: str
    centre_mm: Point
    angle_deg: float  # of the die's long axis
    outline_mm: list[Point]
    defect_ids: list[int]
    template: str | None = None
    template_mm_to_px: Matrix | None = None
    appearance: Appearance | None = None
    plug: Plug | None = None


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
    schema_version: Literal[1] = 1
    sheet_id: str
    outcome: Outcome
    reason: str
    identity: Identity | None = None
    captured_at: datetime | None = None
    simulated: bool = False
    product: str | None = None
    made_with: dict[str, str] = {}  # the recipe, detector, inpainter and calibration, by id
    quality: Quality | None = None
    grain: Grain | None = None
    size_mm: Point | None = None
    mm_to_px: Matrix | None = None
    outline_mm: list[Point] = []
    grade_before: str | None = None
    grade_after: str | None = None
    limits_before: list[Limit] = []
    limits_after: list[Limit] = []
    defects: list[Defect] = []
    patches: list[Patch] = []
    flags: list[str] = []
    shadow: Shadow | None = None
    seconds: dict[str, float] = {}  # by stage

    @property
    def area_m2(self) -> float:
        return self.size_mm[0] * self.size_mm[1] / 1e6 if self.size_mm else 0

    def describe(self) -> str:
        if self.outcome == "not_inspected":
            return f"not inspected: {self.reason.replace('_', ' ')}"
        grades = f"{self.grade_before or 'reject'} -> {self.grade_after or 'reject'}"
        return f"{self.outcome:9}  grade {grades:14} {len(self.defects):3} defects {len(self.patches):3} punches"


class NotInspectedError(ValueError):
    """The sheet was not seen whole and well. The argument is the record's `reason`."""
