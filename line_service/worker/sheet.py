"""From one lease to its answers: the plan as soon as it is known, and then the templates and pictures."""

import time
from collections.abc import Iterator

import numpy as np

from camera.calibration.model import Rectifier
from camera.formats import RawFrame
from line_service.config.product import Product
from line_service.domain.allocator import PlugAllocator
from line_service.domain.files import SHEET_FILE, template_file
from line_service.domain.plan import Plan
from line_service.inspection.cache import ModelCache
from line_service.inspection.inspector import Inspector
from line_service.inspection.stitching import stitch
from line_service.inspection.stopwatch import Stopwatch
from line_service.transport.messages import Fitted, Lease, Planned
from line_service.worker.previews import plug_previews
from line_service.worker.shadow import ShadowRunner
from models.data.pictures import encode_jpeg, encode_png

_SHADOW_BEFORE = 0.4  # of the lease: a shadow starts only if the real work took less


class SheetServer:
    """Serves the leases of one product."""

    def __init__(self, product: Product, models: ModelCache) -> None:
        models.warm_up(product.model_copy(update={"shadow": None}))
        self._shadow = ShadowRunner(product, models)
        self._product = product
        self._models = models
        self._inspector = Inspector(product, models)
        self._rectify = Rectifier(product.calibration)

    def answers(
        self, lease: Lease, parts: list[memoryview], started_s: float
    ) -> Iterator[tuple[Planned | Fitted, list[bytes]]]:
        """Each message, with the files that follow it."""
        capture, watch = lease.capture, Stopwatch()
        sheet_id = capture.identity.sheet_id
        with watch.stage("stitch"):
            frames = [
                RawFrame(layout, np.frombuffer(part, np.uint8))
                for layout, part in zip(capture.layouts, parts, strict=True)
            ]
            picture = stitch(frames, capture.tops_px, capture.rows, self._rectify)
        verdict = self._inspector.plan(picture, watch, whole=True, repeats_px=lease.repeats_px)
        planned = Planned(lease=lease.id, sheet_id=sheet_id, verdict=verdict, seconds=watch.seconds)
        if not isinstance(verdict, Plan):  # no job waits for it, and a person will want its picture
            yield planned, [encode_jpeg(picture.rgb)]
            return
        yield planned, []
        if not lease.templates or time.monotonic() - started_s > lease.time_left_s:
            return

        allocator = PlugAllocator(list(self._product.strips), lease.used_stock)
        fitting = self._inspector.fit(verdict, picture, allocator.copy(), watch)
        files = {template_file(patch_id): encode_png(each.picture) for patch_id, each in fitting.templates.items()}
        files[SHEET_FILE] = encode_jpeg(picture.rgb)
        if stock := self._models.stock(self._product):
            files |= plug_previews(verdict.geometry, fitting, picture.rgb, stock, allocator)
        shadow = None
        if time.monotonic() - started_s < _SHADOW_BEFORE * lease.time_left_s:
            shadow = self._shadow.run(picture, lease.repeats_px)
        fitted = Fitted(
            lease=lease.id,
            sheet_id=sheet_id,
            fits=fitting.fits,
            shadow=shadow,
            seconds=watch.seconds,
            files=list(files),
        )
        yield fitted, list(files.values())
