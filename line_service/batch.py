"""`veneer inspect` and `veneer inpaint`: pictures in files, and results in a folder."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np

from configs import UserError
from line_service.feeder import Taken
from line_service.inspection.develop import Picture
from line_service.inspection.drawing import annotated, set_in
from line_service.inspection.inspector import Inspector
from line_service.inspection.strips import make_strip
from line_service.product import Blobs, Product, digest
from line_service.record import NotInspectedError, Record
from models.data.pictures import encode_jpeg, encode_png, find_pictures, output_stems, read_hole, read_rgb, read_whole
from models.inpainting.registry import Inpainter
from models.inpainting.tiling import inpaint
from models.runtime import best_device

T = TypeVar("T")


def each_picture(
    files: list[Path], out: Path, endings: list[str], work: Callable[[Path, str], T], complain: Callable[[str], None]
) -> list[T]:
    """`work` writes pictures named by the stem and the `endings`. One bad file does not stop the rest."""
    written = {(out / f"{stem}{ending}").resolve() for stem in output_stems(files) for ending in endings}
    if lost := next((file for file in files if file.resolve() in written), None):
        raise UserError(f"a result would overwrite the input {lost}: choose another --out")
    out.mkdir(parents=True, exist_ok=True)
    results = []
    for file, stem in zip(files, output_stems(files), strict=True):
        try:
            results.append(work(file, stem))
        except (ValueError, OSError) as error:
            complain(str(error) if str(file) in str(error) else f"{file}: {error}")
    return results


class FileInspector:
    def __init__(
        self,
        product: Product,
        blobs: Blobs,
        stock: Path | None,
        out: Path,
        templates: bool,
        least_confidence: float | None,
    ) -> None:
        self._inspector = Inspector(blobs.__getitem__, best_device())
        self._out, self._templates, self._least_confidence, strips = out, templates, least_confidence, {}
        scans = find_pictures([stock]) if stock else []
        for scan, name in zip(scans, output_stems(scans), strict=True):
            png = encode_png(scanned_strip(scan, product.calibration.mm_per_px, self._inspector, product))
            if digest(png) not in blobs:  # a copy of a scan is the same wood
                strips[name], blobs[digest(png)] = digest(png), png
        self._product, self._taken = product.model_copy(update={"strips": strips}), Taken(list(strips))
        self._inspector.prepare(self._product)

    def __call__(self, file: Path, stem: str) -> Record:
        picture = Picture(read_rgb(file))
        record = self._inspector.plan(
            picture, self._product, stem, whole=False, least_confidence=self._least_confidence
        )
        patched, stock = picture.rgb.copy(), self._inspector.stock(self._product)
        if self._templates:
            fitting = self._inspector.fit(
                record, picture, self._product, Taken(list(self._taken.boxes), self._taken.boxes)
            )
            patches = []
            for patch in fitting.record.patches:
                plug, name = self._taken.choose(fitting.offers.get(patch.id, []), self._product.rules.feeder), None
                if template := fitting.templates.get(patch.id):
                    (self._out / "templates").mkdir(exist_ok=True)
                    (self._out / (name := f"templates/{stem}.{patch.id}.png")).write_bytes(encode_png(template.picture))
                    if plug or not stock:
                        set_in(
                            patched,
                            record.mm_to_px,
                            template,
                            stock.cut(plug, template) if stock and plug else template.picture,
                        )
                patches.append(patch.model_copy(update={"template": name, "plug": plug}))
            record = fitting.record.model_copy(update={"patches": patches})
            if stock:
                (self._out / f"{stem}.patched.png").write_bytes(encode_png(patched))
            elif patches:
                (self._out / f"{stem}.patched.jpg").write_bytes(encode_jpeg(patched))
        (self._out / f"{stem}.marked.jpg").write_bytes(encode_jpeg(annotated(picture.rgb, record)))
        (self._out / f"{stem}.json").write_text(record.model_dump_json() + "\n", "utf-8")
        return record


def scanned_strip(scan: Path, mm_per_px: float, inspector: Inspector, product: Product) -> np.ndarray:
    try:
        return make_strip(read_rgb(scan), mm_per_px, inspector.detector(product.detector))
    except NotInspectedError as refusal:
        raise UserError(f"{scan} cannot be used as stock: {str(refusal).replace('_', ' ')}") from None


class FileInpainter:
    def __init__(self, inpainter: Inpainter, images: Path, masks: Path, out: Path) -> None:
        self._inpainter, self._out, self._masks = inpainter, out, find_pictures([masks])
        self._only = self._masks[0] if images.is_file() and masks.is_file() else None
        self._by_stem = {
            mask.stem: mask for mask in sorted(self._masks, key=lambda mask: mask.suffix.lower() == ".png")
        }
        inpainter.fill(np.zeros((1, 64, 64, 3), np.float32), np.eye(64, dtype=bool)[None])  # the first call is slow

    def __call__(self, file: Path, stem: str) -> float:
        """Returns the seconds that the fill took."""
        if not (mask := self._only or self._by_stem.get(file.stem)):
            raise UserError("no mask has its name")
        if mask.resolve() == (self._out / f"{stem}.png").resolve():
            raise UserError(f"its result would overwrite the mask {mask}")
        picture, hole, started = read_whole(file), read_hole(mask), time.perf_counter()
        filled, seconds = inpaint(self._inpainter, picture, hole), time.perf_counter() - started
        (self._out / f"{stem}.png").write_bytes(encode_png(filled))
        return seconds
