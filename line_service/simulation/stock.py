"""Keeps a simulated line supplied with strips."""

import secrets
from collections import Counter

import cv2
import numpy as np

from camera.simulator.grain import SPECIES, clear_wood
from camera.simulator.scene import Setup
from line_service.store import stock
from line_service.store.database import Database
from models.data.pictures import encode_png

_STRIPS_PER_SPECIES = 3
_STRIP_PX = 1900, 240
_RIM_PX = 6
_WORN_OUT = 0.3  # of a strip's area


def restock(database: Database) -> None:
    """Retires the worn strips, and loads new ones in their place."""
    fresh = Counter[str]()
    for strip in stock.loaded(database):
        if strip["used_m2"] > _WORN_OUT * strip["usable_m2"]:
            stock.retire(database, strip["id"])
        else:
            fresh[strip["id"].partition("-")[0]] += 1
    for species in Setup.species:
        for _ in range(_STRIPS_PER_SPECIES - fresh[species]):
            _load_strip(database, species)


def _load_strip(database: Database, species: str) -> None:
    wood = clear_wood(np.random.default_rng(), _STRIP_PX, SPECIES[species], [], Setup.mm_per_px)
    usable = np.pad(np.full(np.subtract(_STRIP_PX, 2 * _RIM_PX), 255, np.uint8), _RIM_PX)
    area_m2 = np.count_nonzero(usable) * Setup.mm_per_px**2 / 1e6
    stock.load(database, f"{species}-{secrets.token_hex(3)}", "default", encode_png(cv2.merge([wood, usable])), area_m2)
