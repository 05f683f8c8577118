"""Is a candidate detector fit to replace the one that runs?"""

from collections.abc import Iterable
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from camera.calibration.model import Calibration
from camera.simulator.scene import Setup, render
from configs import UserError
from line_service.inspection.develop import Picture
from line_service.inspection.inspector import Inspector
from line_service.product import Blobs, Product, check_kinds, digest
from line_service.record import Record
from models.bundle import Bundle
from models.data.dataset import load
from models.data.pictures import read_rgb
from models.detection.detector import Detector
from models.detection.preprocessing import DetectorInput
from models.evaluation.detection import summary
from models.runtime import best_device

# How far each figure may fall. Those that are better when lower are negative.
_TOLERANCES = {
    "f1": 0.005,
    "recall_serious": 0.005,
    "serious_named_serious": 0.02,
    "sound_named_serious": -0.02,
    "false_serious_per_m2": -0.25,
}
_MOST_SCALE_RATIO = 1.8
_MOST_REPLAYED = 100


def check_sound(candidate: Bundle, product: Product) -> None:
    """Refuses a bundle that is damaged, that does not fit the product, or whose graphs are not its network."""
    fast, trained = (Detector.load(candidate, torch.device("cpu"), graphs) for graphs in (True, False))
    check_kinds(product.recipe, candidate)
    if product.calibration.mm_per_px > _MOST_SCALE_RATIO * fast.settings.mm_per_px:
        raise UserError(
            f"the bundle needs {fast.settings.mm_per_px} mm/px; the camera gives {product.calibration.mm_per_px}"
        )
    picture = render(Setup(512, sheet_mm=(325, 325), flaws_per_sheet=12), 0, 0).picture
    first, second = (
        {each.region.box: np.append(each.chances, each.peak) for each in d.findings(picture)} for d in (fast, trained)
    )
    alike = [box for box in first.keys() & second.keys() if np.allclose(first[box], second[box], atol=0.01)]
    if len(alike) < 0.8 * max(len(first), len(second)):  # a pixel on a threshold may fall either way
        raise UserError("the bundle's fast runtime disagrees with its trained network")


def scores_on(bundle: Bundle, folders: list[Path], renames: dict[str, str], mm_per_px: float) -> dict[str, float]:
    detector = Detector.load(bundle, best_device())
    data = load(
        folders,
        detector.settings.classes,
        renames,
        partial(DetectorInput.of_whole, zoom=mm_per_px / detector.settings.mm_per_px),
    ).for_testing()
    if not any(sample.labels for sample in data.samples):
        raise UserError("the test set holds no labelled defect, so it proves nothing")
    return summary(
        data, [detector.detect(sample.picture, sample.colour) for sample in data.samples], detector.settings.mm_per_px
    )


def worse_in(candidate: dict[str, float], running: dict[str, float]) -> list[str]:
    falls = {
        name: (running[name] - candidate.get(name, 0)) / allowed
        for name, allowed in _TOLERANCES.items()
        if name in running
    }
    return [f"{name} {running[name]:.3f} -> {candidate.get(name, 0):.3f}" for name, fall in falls.items() if fall > 1]


def replay(
    product: Product, running: bytes, candidate: Bundle, pictures: Iterable[tuple[Record, Path, list[str]]]
) -> list[tuple[Record, Record]]:
    """Both detectors on the same stored pictures, so that the pictures' compression favours neither."""
    blobs: Blobs = {digest(packed): packed for packed in (running, candidate.pack())}
    inspector, pairs = Inspector(blobs.__getitem__, best_device()), []
    for record, path, _ in islice((each for each in pictures if each[0].product == product.name), _MOST_REPLAYED):
        picture, scale = (
            Picture(read_rgb(path)),
            Calibration(mm_per_px=abs(np.linalg.det(np.array(record.mm_to_px))) ** -0.5),
        )
        products = [
            product.model_copy(update={"detector": digest(packed), "calibration": scale})
            for packed in (running, candidate.pack())
        ]
        before, after = (inspector.plan(picture, each, record.sheet_id, whole=False) for each in products)
        pairs.append((before, after))
    return pairs
