"""The two inspection steps. The line, the Python API and the benchmarks all call these."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from line_service.config.product import Product
from line_service.domain.allocator import PlugAllocator
from line_service.domain.base import Point
from line_service.domain.codes import Flag, Reason
from line_service.domain.errors import NotInspectedError
from line_service.domain.fitting import Fit, Plug
from line_service.domain.plan import Doubt, Findings, Geometry, Plan, Refusal, Verdict
from line_service.grading.verdict import judge
from line_service.inspection.cache import ModelCache
from line_service.inspection.calls import Call, detector_calls
from line_service.inspection.explaining import every_defect
from line_service.inspection.framing import Place, frame_doubts, scale_doubts
from line_service.inspection.measuring import measured, outline_mm
from line_service.inspection.outline import Sheet, find_sheet
from line_service.inspection.overlap import overlap_places
from line_service.inspection.overview import Overview
from line_service.inspection.quality import check_picture, grain_of, refuse_mosaic
from line_service.inspection.repeats import mark_repeats
from line_service.inspection.stitching import Picture
from line_service.inspection.stopwatch import Stopwatch
from line_service.inspection.templates import Template, make_templates
from line_service.inspection.visibility import unseen_places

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
        """Picture to verdict. With `whole`, a sheet that runs off the picture or is the wrong size is not inspected."""
        watch = watch or Stopwatch()
        try:
            findings = self._findings(picture, watch, whole, repeats_px)
        except NotInspectedError as refusal:
            return Refusal(reason=refusal.reason)
        with watch.stage("plan"):
            return judge(findings, self.product.recipe, self.product.patcher)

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

    def _findings(self, picture: Picture, watch: Stopwatch, whole: bool, repeats_px: Sequence[Point]) -> Findings:
        product, rgb = self.product, picture.rgb
        mm_per_px = product.calibration.mm_per_px
        detector = self.models.detector(product.detector)
        with watch.stage("outline"):
            refuse_mosaic(rgb)
            sheet = find_sheet(rgb, mm_per_px, picture.belt_behind(product.calibration.empty_belt))
            geometry = _geometry(rgb, sheet, product, whole)
            places = frame_doubts(sheet, product.rules.datum, mm_per_px)
            if not (whole and product.rules.sheet_mm):  # or else the sheet's size has just borne the scale out
                places = scale_doubts(sheet, mm_per_px, detector.settings.mm_per_px) + places
        with watch.stage("detect"):
            calls = detector_calls(detector, rgb, sheet, geometry.grain, mm_per_px, self.least_confidence)
            if len(calls) + len(sheet.openings) > _MOST_DEFECTS:
                raise NotInspectedError(Reason.TOO_MANY_DEFECTS)
        with watch.stage("explain"):
            overview = Overview.of(rgb, sheet, geometry.grain, mm_per_px)
            places += unseen_places(overview) + overlap_places(overview)
            calls = every_defect(calls, rgb, sheet, overview, detector, mm_per_px)
        with watch.stage("measure"):
            return _in_millimetres(calls, places, sheet, geometry, picture, repeats_px)


def _geometry(rgb: NDArray[np.uint8], sheet: Sheet, product: Product, whole: bool) -> Geometry:
    rules, mm_per_px = product.rules, product.calibration.mm_per_px
    size_mm = np.array(sheet.rectangle.size_px) * mm_per_px
    if size_mm.prod() > _MOST_M2 * 1e6:
        raise NotInspectedError(Reason.TOO_LARGE)
    quality = check_picture(rgb, sheet, mm_per_px)
    if whole and not sheet.whole:
        raise NotInspectedError(Reason.OFF_PICTURE)
    if whole and rules.sheet_mm and np.abs(size_mm - rules.sheet_mm).max() > rules.sheet_tolerance_mm:
        raise NotInspectedError(Reason.WRONG_SIZE)
    mm_to_px = sheet.rectangle.mm_to_px(mm_per_px, rules.datum)
    return Geometry(
        quality=quality,
        grain=grain_of(rgb, sheet) if rules.grain == "auto" else rules.grain,
        size_mm=size_mm.round(1).tolist(),
        out_of_square_mm=round(sheet.rectangle.out_of_square_px * mm_per_px, 1) if sheet.whole else None,
        mm_to_px=mm_to_px.tolist(),
        outline_mm=outline_mm(sheet.outline, np.linalg.inv(mm_to_px)).round(2).tolist(),
    )


def _in_millimetres(
    calls: list[Call],
    places: list[Place],
    sheet: Sheet,
    geometry: Geometry,
    picture: Picture,
    repeats_px: Sequence[Point],
) -> Findings:
    mm_to_px = np.array(geometry.mm_to_px)
    found = measured(calls, mm_to_px)
    px_to_mm = np.linalg.inv(mm_to_px)
    raised = {Flag.OFF_PICTURE: not sheet.whole, Flag.BELT_DRIFT: sheet.backdrop.drifted}
    return Findings(
        geometry=geometry,
        defects=mark_repeats([defect for defect, _ in found], geometry, picture, repeats_px),
        unsure_ids={defect.id for defect, call in found if not call.sure},
        doubts=[Doubt(reason=why, outline_mm=outline_mm(shape, px_to_mm).round(1).tolist()) for why, shape in places],
        flags=[flag for flag, is_raised in raised.items() if is_raised],
    )
