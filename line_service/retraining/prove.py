"""Is a candidate detector fit to replace the one that runs?"""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from camera.calibration.model import Calibration
from camera.geometry import pixel_size_mm
from camera.simulator.scene import Setup, render
from configs import UserError
from line_service.config.product import Product, check_kinds
from line_service.domain.base import digest
from line_service.domain.record import Record
from line_service.inspection.cache import ModelCache
from line_service.inspection.inspector import Inspector
from line_service.inspection.stitching import Picture
from line_service.retraining.collect import KeptSheet
from line_service.retraining.datasets import LabelledFolders
from models.bundle import Bundle
from models.data.dataset import Dataset
from models.data.pictures import read_rgb
from models.detection.detector import Detector
from models.detection.region import Box
from models.evaluation.detection import summary
from models.evaluation.detector_report import evaluate
from models.runtime import best_device

Scores = dict[str, float]

# How far each figure may fall. Those that are better when lower are negative.
_TOLERANCES = {
    "f1": 0.005,
    "recall_serious": 0.005,
    "serious_named_serious": 0.02,
    "sound_named_serious": -0.02,
    "false_serious_per_m2": -0.25,
}
_MOST_SCALE_RATIO = 1.8
_LEAST_AGREEMENT = 0.8  # of two runtimes' findings: a pixel on a threshold may fall either way
_MOST_REPLAYED = 100


def check_sound(candidate: Bundle, product: Product) -> None:
    """Refuses a bundle that is damaged, that does not fit the product, or whose graphs are not its network."""
    fast = Detector.load(candidate, torch.device("cpu"), graphs=True)
    trained = Detector.load(candidate, torch.device("cpu"), graphs=False)
    check_kinds(product.recipe, candidate)
    needed, given = fast.settings.mm_per_px, product.calibration.mm_per_px
    if given > _MOST_SCALE_RATIO * needed:
        raise UserError(f"the bundle needs {needed} mm/px; the camera gives {given}")
    picture = render(Setup(512, sheet_mm=(325, 325), flaws_per_sheet=12), 0, 0).picture
    first, second = _chances_by_box(fast, picture), _chances_by_box(trained, picture)
    alike = [box for box in first.keys() & second.keys() if np.allclose(first[box], second[box], atol=0.01)]
    if len(alike) < _LEAST_AGREEMENT * max(len(first), len(second)):
        raise UserError("the bundle's fast runtime disagrees with its trained network")


def _chances_by_box(detector: Detector, picture: NDArray[np.uint8]) -> dict[Box, NDArray[np.float32]]:
    return {finding.region.box: np.append(finding.chances, finding.peak) for finding in detector.findings(picture)}


def scores_on(bundle: Bundle, test: LabelledFolders, unseen: bool = False) -> Scores:
    """With `unseen`, a test set that the bundle was trained on is refused."""
    detector = Detector.load(bundle, best_device())
    data = test.load(detector.settings.mm_per_px, detector.settings.classes).for_testing()
    if not any(sample.labels for sample in data.samples):
        raise UserError("the test set holds no labelled defect, so it proves nothing")
    if unseen:
        _refuse_training_pictures(bundle, data)
    calls = [detector.detect(sample.picture, sample.colour) for sample in data.samples]
    return summary(data, calls, detector.settings.mm_per_px)


def _refuse_training_pictures(bundle: Bundle, test: Dataset) -> None:
    seen = {sample.name for run in bundle.manifest.history for sample in test.among(run.get("picture_checksums", ""))}
    if seen:
        raise UserError(f"the candidate was trained on {len(seen)} of the test pictures, such as {min(seen)}")


def write_evaluation(bundle: str, test: LabelledFolders, out: Path) -> Scores:
    detector = Detector.load(Bundle.open(bundle, "detector"), best_device())
    return evaluate(detector, test.load(detector.settings.mm_per_px, detector.settings.classes).for_testing(), out)


def worse_in(candidate: Scores, running: Scores) -> list[str]:
    """Each figure that fell by more than it may, in words."""
    return [
        f"{name} {running[name]:.3f} -> {candidate.get(name, 0):.3f}"
        for name, allowed in _TOLERANCES.items()
        if name in running and (running[name] - candidate.get(name, 0)) / allowed > 1
    ]


def replay(
    product: Product, running: Bundle, candidate: Bundle, kept: Iterable[KeptSheet]
) -> list[tuple[Record, Record]]:
    """Both detectors on the same stored pictures, so that the pictures' compression favours neither."""
    packed = running.pack(), candidate.pack()
    keys = [digest(content) for content in packed]
    models = ModelCache(dict(zip(keys, packed, strict=True)).__getitem__, best_device())
    pairs = []
    for each in islice((each for each in kept if each.sheet.product == product.name), _MOST_REPLAYED):
        picture = Picture(read_rgb(each.picture))
        scale = Calibration(mm_per_px=pixel_size_mm(each.geometry.mm_to_px))
        products = [product.model_copy(update={"detector": key, "calibration": scale}) for key in keys]
        verdicts = [Inspector(with_detector, models).plan(picture, whole=False) for with_detector in products]
        before, after = (Record.of(verdict, sheet_id=each.sheet.sheet_id) for verdict in verdicts)
        pairs.append((before, after))
    return pairs
