"""The two inspection steps. The line, `veneer inspect` and the benchmarks all call these."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
import shapely
import torch
from numpy.typing import NDArray

from line_service.feeder import Taken, box_of
from line_service.grading.planner import LENS_DIRT, plan
from line_service.inspection.defects import find_calls, measured, moved
from line_service.inspection.develop import Picture
from line_service.inspection.fitness import check_picture, grain_of
from line_service.inspection.outline import Sheet, find_sheet
from line_service.inspection.plugs import Stock
from line_service.inspection.templates import Template, make_templates
from line_service.product import Product
from line_service.record import SAME_SPOT_MM, Defect, NotInspectedError, Plug, Point, Record, Shadow
from models.bundle import Bundle
from models.detection.detector import Detector
from models.inpainting.trained import TrainedInpainter

_MOST_DEFECTS = 1500
_MOST_M2 = 20


@dataclass(frozen=True)
class Fitting:
    """The second step's result. `record` gives each patch its template's placement and appearance."""

    record: Record
    templates: dict[int, Template]  # by patch id
    offers: dict[int, list[Plug]]


class Inspector:
    def __init__(self, fetch: Callable[[str], bytes], device: torch.device) -> None:
        """`fetch` gives the content that a product names by hash."""
        self._fetch, self._padder = fetch, TrainedInpainter(None, device)
        self.detector = lru_cache(4)(lambda key: Detector.load(Bundle.unpack(fetch(key)), device))
        self._inpainter = lru_cache(2)(lambda key, grain: TrainedInpainter(Bundle.unpack(fetch(key)), device, grain))
        self._strip = lru_cache(256)(self._read_strip)
        self._stock = lru_cache(1)(lambda strips: Stock({name: self._strip(key) for name, key in strips}))

    def prepare(self, product: Product) -> None:
        """Loads and runs each model once, so that the first sheet does not wait for that."""
        for key in filter(None, (product.detector, product.shadow)):
            self.detector(key).detect(np.full((64, 64, 3), 128, np.uint8))
        self._inpainter(product.inpainter, product.carry_grain).fill(
            np.zeros((1, 64, 64, 3), np.float32), np.eye(64, dtype=bool)[None]
        )
        self.stock(product)

    def stock(self, product: Product) -> Stock | None:
        return self._stock(tuple(product.strips.items())) if product.strips else None

    def plan(
        self,
        picture: Picture,
        product: Product,
        sheet_id: str,
        *,
        whole: bool,
        dirt_px: Sequence[Point] = (),
        least_confidence: float | None = None,
    ) -> Record:
        """Picture to plan. With `whole`, a sheet that runs off the picture or is the wrong size is not inspected."""
        seconds: dict[str, float] = {}
        record = Record(
            sheet_id=sheet_id, outcome="not_inspected", reason="", product=product.name, made_with=product.made_with()
        )
        mm_per_px = product.calibration.mm_per_px
        try:
            with timed(seconds, "outline"):
                sheet = find_sheet(picture.rgb, mm_per_px)
                record = _framed(record, picture.rgb, sheet, product, whole)
            with timed(seconds, "detect"):
                defects = self._defects(product.detector, picture, sheet, record, mm_per_px, dirt_px, least_confidence)
        except NotInspectedError as refusal:
            return record.model_copy(update={"reason": str(refusal), "seconds": seconds})
        with timed(seconds, "plan"):
            flags = [LENS_DIRT] * any(defect.reason for defect in defects)
            record = plan(
                record.model_copy(update={"defects": defects, "flags": flags}), product.recipe, product.patcher
            )
        return record.model_copy(update={"seconds": seconds})

    def fit(self, record: Record, picture: Picture, product: Product, taken: Taken) -> Fitting:
        """Plan to templates, and the plugs that suit them. Adds its own first choices to `taken`."""
        seconds, offers = dict(record.seconds), {}
        with timed(seconds, "templates"):
            templates = make_templates(
                record, picture.rgb, self._inpainter(product.inpainter, product.carry_grain), self._padder
            )
            looks = {
                at: {"template_mm_to_px": tuple(map(tuple, t.mm_to_px.round(6).tolist())), "appearance": t.appearance()}
                for at, t in templates.items()
            }
        if templates and (stock := self.stock(product)):
            with timed(seconds, "plugs"):
                free = stock.free(taken)
                for patch_id, template in templates.items():
                    offers[patch_id] = stock.offers(template, free, taken, product.rules.feeder)
                    if plug := taken.choose(offers[patch_id], product.rules.feeder):
                        stock.block(free, plug.strip, [box_of(plug)])
        patches = [patch.model_copy(update=looks.get(patch.id, {})) for patch in record.patches]
        return Fitting(record.model_copy(update={"patches": patches, "seconds": seconds}), templates, offers)

    def shadow(self, record: Record, picture: Picture, product: Product, dirt_px: Sequence[Point]) -> Shadow | None:
        if not product.shadow or record.outcome == "not_inspected":
            return None
        other = self.plan(
            picture,
            product.model_copy(update={"detector": product.shadow}),
            record.sheet_id,
            whole=False,
            dirt_px=dirt_px,
        )
        return Shadow(
            detector=product.shadow[:12],
            outcome=other.outcome,
            grade_after=other.grade_after,
            punches=len(other.patches),
        )

    def _defects(
        self,
        key: str,
        picture: Picture,
        sheet: Sheet,
        record: Record,
        mm_per_px: float,
        dirt_px: Sequence[Point],
        least: float | None,
    ) -> list[Defect]:
        assert record.grain
        calls = find_calls(self.detector(key), picture.rgb, sheet, record.grain, mm_per_px, least)
        if len(calls) > _MOST_DEFECTS:
            raise NotInspectedError("too_many_defects")
        defects = []
        for defect in measured(calls, mm_to_px := np.array(record.mm_to_px)):
            outline = moved(mm_to_px, defect.outline_mm)
            spot = picture.in_camera(*((outline.min(0) + outline.max(0)) / 2).tolist())
            dirty = any(np.hypot(spot[0] - x, spot[1] - y) * mm_per_px <= SAME_SPOT_MM for x, y in dirt_px)
            defects.append(defect.model_copy(update={"camera_px": spot, "reason": LENS_DIRT if dirty else None}))
        return defects

    def _read_strip(self, key: str) -> NDArray[np.uint8]:
        stored = cv2.imdecode(np.frombuffer(self._fetch(key), np.uint8), cv2.IMREAD_UNCHANGED)
        assert stored is not None
        return np.asarray(cv2.cvtColor(stored, cv2.COLOR_BGRA2RGBA), np.uint8)


def _framed(record: Record, rgb: NDArray[np.uint8], sheet: Sheet, product: Product, whole: bool) -> Record:
    rules, mm_per_px = product.rules, product.calibration.mm_per_px
    size_mm, mm_to_px = np.array(sheet.size_px) * mm_per_px, sheet.mm_to_px(mm_per_px, rules.datum)
    if size_mm.prod() > _MOST_M2 * 1e6:
        raise NotInspectedError("too_large")
    quality = check_picture(rgb, sheet, mm_per_px)
    if whole and not sheet.whole:
        raise NotInspectedError("off_picture")
    if whole and rules.sheet_mm and np.abs(size_mm - rules.sheet_mm).max() > rules.sheet_tolerance_mm:
        raise NotInspectedError("wrong_size")
    found = {
        "quality": quality,
        "grain": grain_of(rgb, sheet) if rules.grain == "auto" else rules.grain,
        "size_mm": size_mm.round(1).tolist(),
        "mm_to_px": mm_to_px.tolist(),
        "outline_mm": moved(np.linalg.inv(mm_to_px), shapely.get_coordinates(sheet.outline.exterior)[:-1])
        .round(2)
        .tolist(),
    }
    return Record.model_validate(dict(record) | found)


@contextmanager
def timed(seconds: dict[str, float], stage: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    seconds[stage] = round(time.perf_counter() - started, 5)
