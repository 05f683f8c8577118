"""The two inspection steps. The line, the Python API and the benchmarks all call these."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from camera.geometry import apply_affine
from line_service.config.product import Product
from line_service.domain.allocator import PlugAllocator
from line_service.domain.base import Point
from line_service.domain.codes import Reason
from line_service.domain.errors import NotInspectedError
from line_service.domain.fitting import Fit, Plug
from line_service.domain.plan import Geometry, Plan, Refusal, Verdict
from line_service.grading.planner import plan
from line_service.inspection.cache import ModelCache
from line_service.inspection.defects import find_calls, measured
from line_service.inspection.outline import Sheet, find_sheet
from line_service.inspection.quality import check_picture, grain_of
from line_service.inspection.repeats import mark_repeats
from line_service.inspection.stitching import Picture
from line_service.inspection.stopwatch import Stopwatch
from line_service.inspection.templates import Template, make_templates

_MOST_DEFECTS = 1500
_MOST_M2 = 20


@dataclass(frozen=True)
class Fitting:
    """The second step's result, by patch id. `plugs` are those chosen from each fit's offers."""

    templates: dict[int, Template]
    fits: dict[int, Fit]
    plugs: dict[int, Plug]


@dataclass(frozen=True)
class Inspector:
    """Inspects sheets of one product."""

    product: Product
    models: ModelCache
    least_confidence: float | None = None  # of a call, in place of the detector's own thresholds

    def plan(
        self, picture: Picture, watch: Stopwatch | None = None, *, whole: bool, repeats_px: Sequence[Point] = ()
    ) -> Verdict:
        """Picture to plan. With `whole`, a sheet that runs off the picture or is the wrong size is not inspected."""
        product, watch = self.product, watch or Stopwatch()
        mm_per_px = product.calibration.mm_per_px
        try:
            with watch.stage("outline"):
                sheet = find_sheet(picture.rgb, mm_per_px)
                geometry = _geometry(picture.rgb, sheet, product, whole)
            with watch.stage("detect"):
                detector = self.models.detector(product.detector)
                calls = find_calls(detector, picture.rgb, sheet, geometry.grain, mm_per_px, self.least_confidence)
                if len(calls) > _MOST_DEFECTS:
                    raise NotInspectedError(Reason.TOO_MANY_DEFECTS)
                defects = mark_repeats(measured(calls, np.array(geometry.mm_to_px)), geometry, picture, repeats_px)
        except NotInspectedError as refusal:
            return Refusal(reason=refusal.reason)
        with watch.stage("plan"):
            return plan(geometry, defects, product.recipe, product.patcher)

    def fit(self, plan: Plan, picture: Picture, allocator: PlugAllocator, watch: Stopwatch | None = None) -> Fitting:
        """Plan to templates, and the plugs that suit them. Those chosen are used up in `allocator`."""
        watch = watch or Stopwatch()
        with watch.stage("templates"):
            templates = make_templates(plan, picture.rgb, self.models.inpainter(self.product), self.models.padder)
            appearances = {patch_id: template.appearance() for patch_id, template in templates.items()}
        offers: dict[int, list[Plug]] = {}
        plugs: dict[int, Plug] = {}
        if templates and (stock := self.models.stock(self.product)):
            with watch.stage("plugs"):
                offers, plugs = stock.match(templates, allocator, self.product.rules.feeder)
        fits = {
            patch_id: Fit(
                template_mm_to_px=template.mm_to_px.round(6).tolist(),
                appearance=appearances[patch_id],
                offers=offers.get(patch_id, []),
            )
            for patch_id, template in templates.items()
        }
        return Fitting(templates, fits, plugs)


def _geometry(rgb: NDArray[np.uint8], sheet: Sheet, product: Product, whole: bool) -> Geometry:
    rules, mm_per_px = product.rules, product.calibration.mm_per_px
    size_mm = np.array(sheet.size_px) * mm_per_px
    if size_mm.prod() > _MOST_M2 * 1e6:
        raise NotInspectedError(Reason.TOO_LARGE)
    quality = check_picture(rgb, sheet, mm_per_px)
    if whole and not sheet.whole:
        raise NotInspectedError(Reason.OFF_PICTURE)
    if whole and rules.sheet_mm and np.abs(size_mm - rules.sheet_mm).max() > rules.sheet_tolerance_mm:
        raise NotInspectedError(Reason.WRONG_SIZE)
    mm_to_px = sheet.mm_to_px(mm_per_px, rules.datum)
    outline_px = shapely.get_coordinates(sheet.outline.exterior)[:-1]
    return Geometry(
        quality=quality,
        grain=grain_of(rgb, sheet) if rules.grain == "auto" else rules.grain,
        size_mm=size_mm.round(1).tolist(),
        mm_to_px=mm_to_px.tolist(),
        outline_mm=apply_affine(np.linalg.inv(mm_to_px), outline_px).round(2).tolist(),
    )
