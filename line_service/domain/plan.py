"""What the first step of inspection makes of a picture: a plan, a hold or a refusal."""

from typing import Literal

from camera.quality import Quality
from line_service.domain.base import AffineRows, Frozen, Grain, Point
from line_service.domain.codes import Action, Flag, Obstacle, Outcome, Reason

SAME_SPOT_MM = 3  # two defects this close in the camera's view may be one speck of dirt


class Geometry(Frozen):
    """A sheet as it was found in its picture."""

    quality: Quality
    grain: Grain
    size_mm: Point  # of its rectangle
    out_of_square_mm: float | None = None  # the difference between its diagonals, if all of it is in view
    mm_to_px: AffineRows
    outline_mm: list[Point]


class Defect(Frozen):
    """One thing wrong with a sheet. Ids count from 1."""

    id: int
    kind: str
    confidence: float
    outline_mm: list[Point]
    length_mm: float
    width_mm: float
    through: bool = False  # the belt shows through it
    camera_px: Point | None = None  # its centre in the rectified frame that showed it
    action: Action = Action.LEAVE
    reason: Obstacle | None = None


class Doubt(Frozen):
    """A place on or beside a sheet that a person should look at."""

    reason: Reason
    outline_mm: list[Point]


class Findings(Frozen):
    """All that a picture showed, before any recipe is applied."""

    geometry: Geometry
    defects: list[Defect]
    unsure_ids: set[int] = set()  # of the defects whose kind or extent is not sure enough for a punch
    doubts: list[Doubt] = []
    flags: list[Flag] = []


class Limit(Frozen):
    """A rule that kept the sheet from a better grade."""

    grade: str
    rule: str
    found: float
    allowed: float
    defect_ids: list[int]


class PlannedPatch(Frozen):
    """Where a die is to strike, and which defects that removes. Ids count from 1, in punch order."""

    id: int
    die: str
    centre_mm: Point
    angle_deg: float  # of the die's long axis
    outline_mm: list[Point]
    defect_ids: list[int]


class Plan(Frozen):
    """A graded sheet and its patches. A grade of None is none of the recipe's."""

    geometry: Geometry
    outcome: Outcome
    reason: Reason
    grade_before: str | None
    grade_after: str | None
    limits_before: list[Limit]
    limits_after: list[Limit]
    defects: list[Defect]
    patches: list[PlannedPatch]
    flags: list[Flag] = []


class Hold(Frozen):
    """A sheet that was seen, but that a person must grade. Its `reason` is that of its first doubt."""

    geometry: Geometry
    outcome: Literal[Outcome.REVIEW] = Outcome.REVIEW
    reason: Reason
    defects: list[Defect]
    doubts: list[Doubt]
    flags: list[Flag] = []


class Refusal(Frozen):
    """A sheet that was not inspected."""

    reason: Reason


Verdict = Plan | Hold | Refusal
