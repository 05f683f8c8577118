"""The options of `veneer inspect` and of `line_service.inspect`, which are the same."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from camera.calibration.model import Calibration
from configs import Table, UserError, unknown
from line_service.config.product import Blobs, Product, ProductSettings
from line_service.config.settings import Settings, load_settings
from line_service.domain.base import Grain
from line_service.store.catalogue import Catalogue
from line_service.store.database import FILE


class InspectOptions(Table):
    """A recipe, dies or a model is a shipped one's name, or a path. What is left out is the config's, if any."""

    mm_per_px: float | None = Field(None, ge=0.02, le=3)
    config: str | Path | None = None
    product: str | None = None
    belt: Any = None  # a picture, as a path or an array
    recipe: str | Path | None = None
    dies: str | Path | None = None
    detector: str | Path | None = None
    inpainter: str | Path | None = None
    grain: Grain | Literal["auto"] | None = None
    min_confidence: float | None = Field(None, ge=0, le=1)
    templates: bool = True
    stock: Path | None = None
    plugs: Literal["best", "next"] | None = None
    forward_only: bool | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.mm_per_px and not self.config:
            raise UserError("give the pictures' scale, --mm-per-px (in Python, mm_per_px), or a line's --config")
        if self.product and not self.config:
            raise UserError("a product is one of a config's, so give the config too")
        if self.stock and not self.templates:
            raise UserError("stock needs templates to match")
        return self

    def build_product(self) -> tuple[Product, Blobs]:
        if not self.config:
            calibration = Calibration(mm_per_px=self.mm_per_px)
            return Product.build("inspect", self._laid_over(ProductSettings()), calibration)
        settings = load_settings(self.config)
        calibration = Calibration(mm_per_px=self.mm_per_px) if self.mm_per_px else settings.camera.calibrated()
        name, promoted = self._on_the_line(settings)
        product, blobs = Product.build(name, self._laid_over(settings.products[name]), calibration)
        if promoted and not self.detector:
            return product.model_copy(update={"detector": next(iter(promoted))}), blobs | promoted
        return product, blobs

    def _on_the_line(self, settings: Settings) -> tuple[str, Blobs]:
        """The product's name, and the detector that it runs, if the line has a store to say."""
        if self.product and self.product not in settings.products:
            raise UserError(unknown("product", self.product, list(settings.products)))
        if not (settings.data_dir / FILE).is_file():
            return self.product or settings.first_product, {}
        catalogue = Catalogue.open(settings)
        running = catalogue.product(self.product)
        return running.name, {running.detector: catalogue.content(running.detector)}

    def _laid_over(self, base: ProductSettings) -> ProductSettings:
        shared = {"recipe", "dies", "detector", "inpainter", "grain"}
        given = self.model_dump(mode="json", include=shared, exclude_none=True)
        feeding = {"choose": self.plugs, "forward_only": self.forward_only}
        feeder = base.feeder.model_copy(update={key: value for key, value in feeding.items() if value is not None})
        return base.model_copy(update=given | {"feeder": feeder})
