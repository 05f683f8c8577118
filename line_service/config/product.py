"""A product: everything that decides what happens to a sheet. Large parts are named by the hash of their content."""

from typing import Literal

from pydantic import PositiveFloat

from camera.calibration.model import Calibration
from configs import Table
from line_service.config.dies import Patcher
from line_service.config.recipe import Recipe
from line_service.domain import kinds
from line_service.domain.allocator import Feeder
from line_service.domain.base import Frozen, Grain, digest
from models.bundle import LINE_INPAINTER, Bundle, inpainter_parts

Blobs = dict[str, bytes]  # by hash


class SheetRules(Table):
    """What a product's sheets are like, and how its plugs are fed."""

    grain: Grain | Literal["auto"] = "auto"
    sheet_mm: tuple[PositiveFloat, PositiveFloat] | None = None  # across the belt and along it
    sheet_tolerance_mm: PositiveFloat = 40
    datum: Literal["left", "right"] = "left"
    feeder: Feeder = Feeder()


class ProductSettings(SheetRules):
    """As the line's config gives it. Each name is a shipped one, or a path."""

    recipe: str = "en-635-2"
    dies: str = "ovals"
    detector: str = "detector"
    inpainter: str = LINE_INPAINTER
    stock: str = "default"


class Product(Frozen):
    """A product with its files read, as a worker gets it. `detector` and `inpainter` are hashes."""

    name: str
    rules: SheetRules
    recipe: Recipe
    patcher: Patcher
    calibration: Calibration
    detector: str
    inpainter: str
    carry_grain: bool
    shadow: str | None = None  # a second detector, whose results are only recorded
    strips: dict[str, str] = {}  # of stock, by id, in the order of loading

    @classmethod
    def build(cls, name: str, settings: ProductSettings, calibration: Calibration) -> tuple["Product", Blobs]:
        """Reads the files that the settings name. Returns the content behind each hash too."""
        recipe = Recipe.load(settings.recipe)
        detector = Bundle.open(settings.detector, "detector")
        check_kinds(recipe, detector)
        inpainter_name, carry_grain = inpainter_parts(settings.inpainter)
        packed_detector = detector.pack()
        packed_inpainter = Bundle.open(inpainter_name, "inpainter").pack()
        product = cls(
            name=name,
            rules=SheetRules(**{key: getattr(settings, key) for key in SheetRules.model_fields}),
            recipe=recipe,
            patcher=Patcher.load(settings.dies),
            calibration=calibration,
            detector=digest(packed_detector),
            inpainter=digest(packed_inpainter),
            carry_grain=carry_grain,
        )
        return product, {product.detector: packed_detector, product.inpainter: packed_inpainter}

    def made_with(self) -> dict[str, str]:
        return {
            "recipe": self.recipe.name,
            "recipe_id": digest(self.recipe.model_dump_json().encode())[:12],
            "dies_id": self.patcher.id,
            "detector": self.detector[:12],
            "inpainter": self.inpainter[:12],
            "calibration": self.calibration.id,
        }


def check_kinds(recipe: Recipe, detector: Bundle) -> None:
    """Refuses a recipe that has no rule for something that may be found."""
    for kind in {*detector.manifest.kinds, kinds.KNOT_HOLE, kinds.CRACK}:
        recipe.group_of(kind)
