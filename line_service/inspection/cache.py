"""Keeps the models and strips that products name by hash, loaded and ready."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import torch

from line_service.config.product import Product
from line_service.inspection.plugs import Stock
from line_service.inspection.strips import decode_strip
from models.bundle import Bundle
from models.detection.detector import Detector
from models.inpainting.registry import Inpainter
from models.inpainting.trained import TrainedInpainter


class ModelCache:
    """`fetch` gives the content that has a given hash. `padder` is an inpainter that needs no weights."""

    def __init__(self, fetch: Callable[[str], bytes], device: torch.device) -> None:
        self.padder = TrainedInpainter(None, device)
        self.detector = lru_cache(4)(lambda key: Detector.load(Bundle.unpack(fetch(key)), device))
        self._inpainter = lru_cache(2)(lambda key, grain: TrainedInpainter(Bundle.unpack(fetch(key)), device, grain))
        self._strip = lru_cache(256)(lambda key: decode_strip(fetch(key)))
        self._stock = lru_cache(1)(lambda strips: Stock({name: self._strip(key) for name, key in strips}))

    def inpainter(self, product: Product) -> Inpainter:
        return self._inpainter(product.inpainter, product.carry_grain)

    def stock(self, product: Product) -> Stock | None:
        return self._stock(tuple(product.strips.items())) if product.strips else None

    def warm_up(self, product: Product, templates: bool = True) -> None:
        """Loads and runs each model once, so that the first sheet does not wait for that."""
        for key in filter(None, (product.detector, product.shadow)):
            self.detector(key).detect(np.full((64, 64, 3), 128, np.uint8))
        if templates:
            warm_up_inpainter(self.inpainter(product))
            self.stock(product)


def warm_up_inpainter(inpainter: Inpainter) -> None:
    inpainter.fill(np.zeros((1, 64, 64, 3), np.float32), np.eye(64, dtype=bool)[None])
