"""From a scan in a file to a strip in a line's stock."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from configs import UserError
from line_service.config.settings import Settings
from line_service.domain.errors import NotInspectedError
from line_service.inspection.cache import ModelCache
from line_service.inspection.strips import make_strip, usable_m2
from line_service.store import stock
from line_service.store.catalogue import Catalogue
from models.data.pictures import encode_png, read_rgb
from models.detection.detector import Detector
from models.runtime import best_device


def read_strip(scan: Path, mm_per_px: float, detector: Detector) -> NDArray[np.uint8]:
    try:
        return make_strip(read_rgb(scan), mm_per_px, detector)
    except NotInspectedError as refusal:
        raise UserError(f"{scan} cannot be used as stock: {refusal}") from None


def load_strip(settings: Settings, product_name: str | None, strip_id: str, scan: Path, mm_per_px: float) -> float:
    """Returns its usable area in m²."""
    catalogue = Catalogue.open(settings)
    product = catalogue.product(product_name)
    detector = ModelCache(catalogue.content, best_device()).detector(product.detector)
    strip = read_strip(scan, mm_per_px, detector)
    area_m2 = usable_m2(strip)
    stock.load(catalogue.database, strip_id, settings.products[product.name].stock, encode_png(strip), area_m2)
    return area_m2
