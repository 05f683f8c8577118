"""Runs a candidate detector on a sheet that the line has already planned."""

from collections.abc import Sequence

import structlog

from line_service.config.product import Product
from line_service.domain.base import Point
from line_service.domain.record import Record, Shadow
from line_service.inspection.cache import ModelCache
from line_service.inspection.inspector import Inspector
from line_service.inspection.stitching import Picture

log = structlog.get_logger()


class ShadowRunner:
    """Whatever the candidate raises costs only its own result. One that cannot be loaded is not run."""

    def __init__(self, product: Product, models: ModelCache) -> None:
        self._name = (product.shadow or "")[:12]
        self._inspector: Inspector | None = None
        if product.shadow:
            candidate = product.model_copy(update={"detector": product.shadow, "shadow": None})
            try:
                models.warm_up(candidate, templates=False)
                self._inspector = Inspector(candidate, models)
            except Exception:
                log.error("shadow_not_loaded", detector=self._name, exc_info=True)

    def run(self, picture: Picture, repeats_px: Sequence[Point]) -> Shadow | None:
        if not self._inspector:
            return None
        try:
            record = Record.of(self._inspector.plan(picture, whole=False, repeats_px=repeats_px), sheet_id="")
        except Exception:
            log.error("shadow_failed", detector=self._name, exc_info=True)
            return None
        return Shadow(
            detector=self._name, outcome=record.outcome, grade_after=record.grade_after, punches=len(record.patches)
        )
