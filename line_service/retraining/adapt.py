"""Teaches a detector what a new species' good wood looks like, with no labels and no change to its networks."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from camera.simulator.flaws import paint, scatter
from camera.simulator.scene import DARK_BELT, Scene
from configs import UserError
from line_service.domain.errors import NotInspectedError
from line_service.inspection.detector_input import sheet_input
from line_service.inspection.outline import find_sheet
from line_service.inspection.quality import check_picture, grain_of
from models.bundle import Bundle, check_destination
from models.data.dataset import Sample
from models.data.pictures import read_rgb
from models.detection.detector import Detector
from models.detection.exemplars import ExemplarBank, distance
from models.detection.network import DetectorNet
from models.runtime import best_device
from models.training.detector import defect_features
from models.weights_io import dump_weights

Rgb = NDArray[np.uint8]

_VARIED_M2 = 60  # of good wood to look at, in all its variations
_PLANTED_M2 = 12  # of it with simulated defects
_MOST_VARIATIONS = 200  # of one picture
_MM2_PER_FLAW = 15_000
_NEAR_MISS = 0.1  # a chance of being real: on the next sheet, one like it will be a call
_MOST_REMEMBERED = 6000
_MOST_FORGOTTEN = 0.03  # of the defects that the detector remembers; the faint streaks go first


def adapt_to_files(files: list[Path], mm_per_px: float, base: str, out: Path) -> tuple[int, int]:
    """Returns the number of calls on these pictures, before and after."""
    check_destination(out)
    start, device = Bundle.open(base, "detector"), best_device()
    before = Detector.load(start, device)
    woods = []
    for file in files:
        try:
            woods.append(good_wood(read_rgb(file), mm_per_px, before))
        except NotInspectedError as refusal:
            raise UserError(f"{file} cannot be used: {refusal}") from None
    adapted = adapt(start, woods, device)
    adapted.save(out)
    return _count_calls(before, woods), _count_calls(Detector.load(adapted, device), woods)


def good_wood(picture: Rgb, mm_per_px: float, detector: Detector) -> Rgb:
    """As the detector would be shown it on the line."""
    sheet = find_sheet(picture, mm_per_px)
    check_picture(picture, sheet, mm_per_px)
    return sheet_input(picture, sheet, grain_of(picture, sheet), mm_per_px / detector.settings.mm_per_px).picture


def adapt(bundle: Bundle, woods: list[Rgb], device: torch.device) -> Bundle:
    network, settings = DetectorNet.load(bundle)
    known = network.memory
    if not len(known.defects):
        raise UserError("this detector found no defects in its own training data, so it cannot be adapted")
    if not _count_calls(Detector(network, settings, bundle.graphs, device), woods):
        return bundle  # with nothing to gain, it could only lose faint defects

    network.memory = ExemplarBank.of(known.defects, known.good_wood[:0], 0)
    unfiltered = Detector(network, settings, bundle.graphs, device)
    rng = np.random.default_rng(0)
    px_per_m2 = 1e6 / settings.mm_per_px**2
    false_calls = _false_call_features(unfiltered, _variations(woods, _VARIED_M2 * px_per_m2, rng))
    good = torch.cat([known.good_wood, *false_calls])
    planted = (
        planted_sample(wood, settings.classes, settings.mm_per_px, rng)
        for wood in _variations(woods, _PLANTED_M2 * px_per_m2, rng)
    )
    defects = torch.cat([known.defects, defect_features(unfiltered, planted)])
    network.memory = ExemplarBank.of(defects, good, _reach(known.defects, defects, good))

    area_m2 = sum(wood[..., 0].size for wood in woods) / px_per_m2
    changes = {
        "settings": settings.model_copy(update={"memory": network.memory.settings}).model_dump(),
        "history": [*bundle.manifest.history, {"adapted_to": {"pictures": len(woods), "m2": round(area_m2, 2)}}],
        "scores": {},
    }
    return replace(bundle, manifest=bundle.manifest.model_copy(update=changes), weights=dump_weights(network))


def _count_calls(detector: Detector, woods: list[Rgb]) -> int:
    return sum(call.passes for wood in woods for call in detector.detect(wood))


def _false_call_features(detector: Detector, woods: Iterator[Rgb]) -> list[Tensor]:
    """(1, features) for each of the likeliest."""
    findings = [finding for wood in woods for finding in detector.findings(wood) if finding.real > _NEAR_MISS]
    findings.sort(key=lambda finding: -finding.real)
    return [torch.from_numpy(finding.features)[None] for finding in findings[:_MOST_REMEMBERED]]


def _reach(real_defects: Tensor, all_defects: Tensor, good: Tensor) -> float:
    """As far as good wood can reach before it takes in real defects, each judged by the others.

    Never past 1, though: a candidate that is nearer to a defect than to good wood stays a candidate.
    """
    if not len(good):
        return 1
    ratios = distance(real_defects, good) / distance(real_defects, all_defects, skip=1).clamp(min=1e-6)
    return round(min(float(ratios.quantile(_MOST_FORGOTTEN)), 1), 3)


def _variations(woods: list[Rgb], pixels: float, rng: np.random.Generator) -> Iterator[Rgb]:
    """The pictures, then mirrored, stretched and with more contrast, as other sheets of the species will be."""
    wanted = round(pixels / np.mean([wood[..., 0].size for wood in woods]))
    yield from woods
    for turn in range(len(woods), min(_MOST_VARIATIONS * len(woods), wanted)):
        wood = woods[turn % len(woods)]
        across, along = rng.uniform(0.8, 1.3, 2)
        mirrored = wood[:: rng.choice([-1, 1]), :: rng.choice([-1, 1])]
        stretched = cv2.resize(mirrored, None, fx=across, fy=along, interpolation=cv2.INTER_CUBIC)
        gain = rng.uniform(0.95, 1.8)
        keeping_the_mean = (1 - gain) * np.array(cv2.mean(wood)[:3])
        yield cv2.transform(stretched, np.column_stack([gain * np.eye(3), keeping_the_mean]))


def planted_sample(wood: Rgb, classes: list[str], mm_per_px: float, rng: np.random.Generator) -> Sample:
    """The wood with simulated defects on it."""
    size_mm = wood.shape[1] * mm_per_px, len(wood) * mm_per_px
    count = max(1, round(size_mm[0] * size_mm[1] / _MM2_PER_FLAW))
    flaws = [flaw for flaw in scatter(rng, count, size_mm) if flaw.kind in classes]
    picture = wood.copy()
    solid = np.full(wood.shape[:2], 255, np.uint8)
    for flaw in flaws:
        paint(rng, picture, solid, flaw, mm_per_px)
    picture[solid < 128] = DARK_BELT
    to_px = np.array([[1 / mm_per_px, 0, -0.5], [0, 1 / mm_per_px, -0.5], [0, 0, 1]])
    return Sample.of("planted", picture, Scene(picture, to_px, flaws).class_mask(classes))
