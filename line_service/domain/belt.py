"""The belt, as a PLC knows it."""

from pydantic import Field

from line_service.domain.base import Frozen


class BeltState(Frozen):
    """As a PLC reports it."""

    running: bool
    speed_mm_per_s: float = Field(0, ge=-1e6, le=1e6)  # a belt at rest may read just below zero
    position_mm: float = Field(0, ge=-1e15, le=1e15)
    sheet_id: str = Field("", max_length=200)  # of the sheet under the camera
