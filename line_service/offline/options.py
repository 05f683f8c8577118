"""The options of `veneer inspect` and of `line_service.inspect`, which are the same."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from camera.calibration.model import Calibration
from configs import Table, UserError
from line_service.config.product import Blobs, Product, ProductSettings
from line_service.domain.allocator import Feeder
from line_service.domain.base import Grain


class InspectOptions(Table):
    """A recipe, dies or a model is a shipped one's name, or a path. With none, the line's default is taken."""

    mm_per_px: float = Field(ge=0.02, le=3)
    recipe: str | Path | None = None
    dies: str | Path | None = None
    detector: str | Path | None = None
    inpainter: str | Path | None = None
    grain: Grain | Literal["auto"] | None = None
    min_confidence: float | None = Field(None, ge=0, le=1)
    templates: bool = True
    stock: Path | None = None
    plugs: Literal["best", "next"] = "best"
    forward_only: bool = False

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.stock and not self.templates:
            raise UserError("stock needs templates to match")
        return self

    def build_product(self) -> tuple[Product, Blobs]:
        given = self.model_dump(
            mode="json", include={"recipe", "dies", "detector", "inpainter", "grain"}, exclude_none=True
        )
        settings = ProductSettings(**given, feeder=Feeder(choose=self.plugs, forward_only=self.forward_only))
        return Product.build("inspect", settings, Calibration(mm_per_px=self.mm_per_px))
