"""A product: everything that decides what happens to a sheet. Large parts are named by the hash of their content."""

import hashlib
from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat

from camera.calibration.model import Calibration
from configs import Table
from line_service.grading.dies import Patcher
from line_service.grading.recipe import Recipe
from line_service.record import Frozen, Grain
from models.bundle import LINE_INPAINTER, Bundle, inpainter_parts

Blobs = dict[str, bytes]  # by hash


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


class Feeder(Table):
    """How plugs are taken from the stock."""

    choose: Literal["best", "next"] = "best"
    forward_only: bool = False
    most_skip_mm: NonNegativeFloat = 150  # before each plug, if forward only


class SheetRules(Table):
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
        recipe, detector = Recipe.load(settings.recipe), Bundle.open(settings.detector, "detector")
        check_kinds(recipe, detector)
        inpainter, carry_grain = inpainter_parts(settings.inpainter)
        blobs = detector.pack(), Bundle.open(inpainter, "inpainter").pack()
        product = cls(
            name=name,
            rules=SheetRules(**{key: getattr(settings, key) for key in SheetRules.model_fields}),
            recipe=recipe,
            patcher=Patcher.load(settings.dies),
            calibration=calibration,
            detector=digest(blobs[0]),
            inpainter=digest(blobs[1]),
            carry_grain=carry_grain,
        )
        return product, {product.detector: blobs[0], product.inpainter: blobs[1]}

    def made_with(self) -> dict[str, str]:
        return {
            "recipe": self.recipe.name,
            "recipe_id": digest(self.recipe.model_dump_json().encode())[:12],
            "dies_id": digest(self.patcher.model_dump_json().encode())[:12],
            "detector": self.detector[:12],
            "inpainter": self.inpainter[:12],
            "calibration": self.calibration.id,
        }


def check_kinds(recipe: Recipe, detector: Bundle) -> None:
    for kind in {*detector.manifest.settings.get("classes", [])[1:], "knot_hole", "crack"}:
        recipe.group_of(kind)
