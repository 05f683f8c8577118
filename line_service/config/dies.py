"""The patcher's dies, and the rules for where it may punch."""

from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator
from shapely import Polygon

import configs
from configs import Table, UserError
from line_service.domain.base import Point, digest


class Die(Table):
    """One punch and its plug cutter."""

    name: str = Field(min_length=1)
    shape: Literal["oval", "boat", "butterfly", "polygon"]
    size_mm: tuple[PositiveFloat, PositiveFloat] | None = None  # length and width
    outline_mm: list[Point] = []  # of a polygon: around the head's centre, with its length along x
    angles_deg: list[float] = Field([0], min_length=1, max_length=24)  # from the grain

    @model_validator(mode="after")
    def _drawable(self) -> Self:
        if self.shape != "polygon" and (not self.size_mm or self.outline_mm):
            raise UserError(f"the die {self.name} needs size_mm, and no outline_mm")
        if self.shape == "polygon" and (self.size_mm or len(self.outline_mm) < 3 or not self.polygon().is_valid):
            raise UserError(f"the die {self.name} needs an outline_mm that does not cross itself, and no size_mm")
        return self

    def polygon(self) -> Polygon:
        if not self.size_mm:
            return Polygon(self.outline_mm)
        turn = np.linspace(0, 2 * np.pi, 48, endpoint=False)
        x, y = np.cos(turn), np.sin(turn)
        if self.shape == "boat":
            y = y * np.abs(y)
        elif self.shape == "butterfly":  # two lobes with a waist between them
            y = y * (0.62 + 1.1 * x**2)
            y /= y.max()
        return Polygon(np.stack([x, y], 1) * self.size_mm / 2)


class Patcher(Table):
    """A set of dies, and the rules for placing them."""

    dies: list[Die] = Field(min_length=1, max_length=32)
    margin_mm: NonNegativeFloat = 2  # of good wood around a defect
    edge_mm: NonNegativeFloat = 10  # from a patch to the sheet's edge
    bridge_mm: NonNegativeFloat = 3  # two patches lie this far apart,
    overlap_mm: PositiveFloat = 4  # or overlap so deeply that a disc this wide fits in both
    overlapping: bool = True
    most_per_defect: int = Field(3, ge=1, le=12)
    most_per_sheet: PositiveInt | None = None

    @model_validator(mode="after")
    def _named_once(self) -> Self:
        if len({die.name for die in self.dies}) < len(self.dies):
            raise UserError("two dies have the same name")
        return self

    @property
    def id(self) -> str:
        return digest(self.model_dump_json().encode())[:12]

    @classmethod
    def load(cls, name: str | Path) -> Self:
        return cls.check(configs.read(configs.locate("dies", name)), name)
