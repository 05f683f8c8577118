"""Runs a candidate detector on a sheet that the line has already planned."""

from collections.abc import Sequence

from line_service.config.product import Product
from line_service.domain.base import Point
from line_service.domain.record import Record, Shadow
from line_service.inspection.cache import ModelCache
from line_service.inspection.inspector import Inspector
from line_service.inspection.stitching import Picture


def run_shadow(product: Product, models: ModelCache, picture: Picture, repeats_px: Sequence[Point]) -> Shadow | None:
    if not product.shadow:
        return None
    inspector = Inspector(product.model_copy(update={"detector": product.shadow}), models)
    record = Record.of(inspector.plan(picture, whole=False, repeats_px=repeats_px), sheet_id="")
    return Shadow(
        detector=product.shadow[:12],
        outcome=record.outcome,
        grade_after=record.grade_after,
        punches=len(record.patches),
    )
