"""What the camera process makes of its frames, before each thing has an identity."""

from dataclasses import dataclass, field

from camera.formats import RawFrame
from line_service.domain.codes import Reason


@dataclass(frozen=True)
class Seen:
    """A sheet, or with `blind` the end of a stretch that was not seen. With a fault, it has no frames."""

    position_mm: float
    first_s: float
    last_s: float
    fault: Reason | None = None
    blind: bool = False
    frames: list[RawFrame] = field(default_factory=list)
    tops_px: list[int] = field(default_factory=list)  # of each frame, in the stitched picture
    rows: int | None = None  # of the stitched picture
