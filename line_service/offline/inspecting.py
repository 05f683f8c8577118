"""Inspects pictures that did not come from the line's camera."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from camera.calibration.belt import EmptyBelt
from camera.calibration.model import Calibration, Rectifier
from configs import UserError
from line_service.config.product import Blobs
from line_service.domain.allocator import PlugAllocator
from line_service.domain.base import digest
from line_service.domain.fitting import fitted_patches
from line_service.domain.plan import Plan
from line_service.domain.record import Record
from line_service.inspection.cache import ModelCache
from line_service.inspection.inspector import Fitting, Inspector
from line_service.inspection.stitching import Picture
from line_service.inspection.stopwatch import Stopwatch
from line_service.offline.options import InspectOptions
from line_service.offline.pictures import PictureLike, as_rgb, path_of
from line_service.offline.result import Inspection
from line_service.offline.stock import read_strip
from models.data.pictures import encode_png, find_pictures, output_stems
from models.runtime import best_device


def inspect(picture: PictureLike, **options: Any) -> Inspection:
    """Finds one sheet's defects, grades it, plans its patches and makes their templates.

    `picture` is a path or an RGB array. `mm_per_px` gives its scale, or `config` a line's whole set-up. The other
    options are those of `veneer inspect`: `product`, `belt`, `recipe`, `dies`, `detector`, `inpainter`, `grain`,
    `min_confidence`, `templates`, `stock`, `plugs` and `forward_only`. For many pictures, a `PictureInspector` loads
    the models only once.
    """
    return PictureInspector(**options).inspect(picture)


class PictureInspector:
    """Takes the options of `inspect`, and then one picture after another. No two of them get the same plug."""

    def __init__(self, **options: Any) -> None:
        self._options = InspectOptions.check(options, "inspect")
        product, self._blobs = self._options.build_product()
        self._models = ModelCache(self._blobs.__getitem__, best_device())
        strips = self._read_stock(self._options.stock, product.detector, product.calibration.mm_per_px, self._blobs)
        calibration = product.calibration
        self._rectify = Rectifier(calibration)
        if self._options.belt is not None:
            belt = EmptyBelt.of([self._rectified(self._options.belt, calibration)])
            calibration = calibration.model_copy(update={"empty_belt": belt})
        self.product = product.model_copy(update={"strips": strips, "calibration": calibration})
        self._allocator = PlugAllocator(list(strips))
        self._inspector = Inspector(self.product, self._models, self._options.min_confidence)

    def warm_up(self) -> None:
        """So that the first picture's `seconds` do not count the loading of models."""
        self._models.warm_up(self.product, templates=self._options.templates)

    def inspect(self, picture: PictureLike, name: str | None = None) -> Inspection:
        """`name` becomes the sheet's id, and the stem of its files. By default it is the file's stem, or "sheet"."""
        path = path_of(picture)
        name = name or (path.stem if path else "sheet")
        seen, watch = Picture(self._rectified(picture, self.product.calibration)), Stopwatch()
        belt = self.product.calibration.empty_belt
        if belt and belt.view_px != seen.rgb.shape[1::-1]:
            sizes = (" × ".join(map(str, size)) for size in (seen.rgb.shape[1::-1], belt.view_px))
            raise UserError("the picture is {} px, but the empty belt's is {}".format(*sizes))
        as_the_line_would = bool(belt or self._options.config)
        verdict = self._inspector.plan(seen, watch, whole=as_the_line_would)
        facts = {"sheet_id": name, "product": self.product.name, "made_with": self.product.made_with()}
        if not isinstance(verdict, Plan) or not self._options.templates:
            return Inspection(Record.of(verdict, seconds=watch.seconds, **facts), seen.rgb, Fitting({}, {}, {}), None)
        fitting = self._inspector.fit(verdict, seen, self._allocator, watch)
        files = {patch_id: f"templates/{name}.{patch_id}.png" for patch_id in fitting.templates}
        patches = fitted_patches(verdict.patches, fitting.fits, files, fitting.plugs)
        record = Record.of(verdict, patches=patches, seconds=watch.seconds, **facts)
        return Inspection(record, seen.rgb, fitting, self._models.stock(self.product))

    def _rectified(self, picture: PictureLike, calibration: Calibration) -> NDArray[np.uint8]:
        """A picture that the line has stored is so already."""
        rgb = as_rgb(picture)
        height, width = rgb.shape[:2]
        lens, rectified_px = calibration.lens, calibration.rectified_px
        stored = lens and rectified_px and width == rectified_px[0] and (width, height) != lens.frame_px
        return rgb if stored else self._rectify(rgb)

    def _read_stock(self, stock: Path | None, detector: str, mm_per_px: float, blobs: Blobs) -> dict[str, str]:
        """Each strip's hash, by its file's stem."""
        scans = find_pictures([stock]) if stock else []
        strips = {}
        for scan, name in zip(scans, output_stems(scans), strict=True):
            png = encode_png(read_strip(scan, mm_per_px, self._models.detector(detector)))
            key = digest(png)
            if key not in blobs:  # a copy of a scan is the same wood
                strips[name] = key
                blobs[key] = png
        return strips
