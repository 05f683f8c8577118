"""Teaches a detector what a new species' good wood looks like, with no labels and no change to its networks."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from camera.simulator.flaws import paint, scatter
from camera.simulator.scene import DARK_BELT, Scene
from configs import UserError
from line_service.inspection.defects import upright
from line_service.inspection.fitness import check_picture, grain_of
from line_service.inspection.outline import find_sheet
from models.bundle import Bundle
from models.data.dataset import Sample
from models.detection.detector import Detector
from models.detection.exemplars import ExemplarBank, distance
from models.detection.network import DetectorNet
from models.training.detector import defect_features
from models.weights_io import dump_weights

Rgb = NDArray[np.uint8]

_VARIED_M2 = 60  # of good wood to look at, in all its variations
_MOST_REMEMBERED = 6000
_MOST_FORGOTTEN = 0.03  # of the defects that the detector remembers; the faint streaks go first


def good_wood(picture: Rgb, mm_per_px: float, detector: Detector) -> Rgb:
    """As the detector would be shown it on the line."""
    sheet = find_sheet(picture, mm_per_px)
    check_picture(picture, sheet, mm_per_px)
    return upright(picture, sheet, grain_of(picture, sheet), mm_per_px / detector.settings.mm_per_px)[0]


def adapt(bundle: Bundle, woods: list[Rgb], device: torch.device) -> Bundle:
    network, settings = DetectorNet.load(bundle)
    known, rng = network.memory, np.random.default_rng(0)
    if not len(known.defects):
        raise UserError("this detector found no defects in its own training data, so it cannot be adapted")
    unadapted = Detector(network, settings, bundle.graphs, device)
    if not any(call.passes for wood in woods for call in unadapted.detect(wood)):
        return bundle  # with nothing to gain, it could only lose faint defects
    network.memory = ExemplarBank.of(known.defects, known.good_wood[:0], 0)
    detector = Detector(network, settings, bundle.graphs, device)
    varied = _variations(woods, _VARIED_M2 * 1e6 / settings.mm_per_px**2, rng)
    # Near misses count too: on the next sheet, one like them will be a call.
    findings = sorted(
        (each for wood in varied for each in detector.findings(wood) if each.real > 0.1), key=lambda each: -each.real
    )
    good = torch.cat(
        [known.good_wood, *(torch.from_numpy(each.features)[None] for each in findings[:_MOST_REMEMBERED])]
    )
    planted = (
        planted_sample(wood, settings.classes, settings.mm_per_px, rng)
        for wood in _variations(woods, 12e6 / settings.mm_per_px**2, rng)
    )
    defects = torch.cat([known.defects, defect_features(detector, planted)])
    # As far as good wood can reach before it takes in real defects, each judged by the others. Never past
    # 1, though: a candidate that is nearer to a defect than to good wood stays a candidate.
    ratios = (
        distance(known.defects, good) / distance(known.defects, defects, skip=1).clamp(min=1e-6)
        if len(good)
        else torch.ones(1)
    )
    network.memory = ExemplarBank.of(defects, good, round(min(float(ratios.quantile(_MOST_FORGOTTEN)), 1), 3))
    entry = {
        "adapted_to": {
            "pictures": len(woods),
            "m2": round(sum(wood[..., 0].size for wood in woods) * settings.mm_per_px**2 / 1e6, 2),
        }
    }
    changes = {
        "settings": settings.model_copy(update={"memory": network.memory.settings}).model_dump(),
        "history": [*bundle.manifest.history, entry],
        "scores": {},
    }
    return replace(bundle, manifest=bundle.manifest.model_copy(update=changes), weights=dump_weights(network))


def _variations(woods: list[Rgb], pixels: float, rng: np.random.Generator) -> Iterator[Rgb]:
    """The pictures, then mirrored, stretched and with more contrast, as other sheets of the species will be."""
    for turn in range(
        max(len(woods), min(200 * len(woods), round(pixels / np.mean([wood[..., 0].size for wood in woods]))))
    ):
        wood = woods[turn % len(woods)]
        if turn >= len(woods):
            across, along = rng.uniform(0.8, 1.3, 2)
            stretched = cv2.resize(
                wood[:: rng.choice([-1, 1]), :: rng.choice([-1, 1])],
                None,
                fx=across,
                fy=along,
                interpolation=cv2.INTER_CUBIC,
            )
            gain = rng.uniform(0.95, 1.8)
            wood = np.asarray(
                cv2.transform(
                    stretched, np.column_stack([gain * np.eye(3), (1 - gain) * np.array(cv2.mean(wood)[:3])])
                ),
                np.uint8,
            )
        yield wood


def planted_sample(wood: Rgb, classes: list[str], mm_per_px: float, rng: np.random.Generator) -> Sample:
    """The wood with simulated defects on it."""
    size_mm = wood.shape[1] * mm_per_px, len(wood) * mm_per_px
    flaws = [
        flaw for flaw in scatter(rng, max(1, round(size_mm[0] * size_mm[1] / 15_000)), size_mm) if flaw.kind in classes
    ]
    picture, solid = wood.copy(), np.full(wood.shape[:2], 255, np.uint8)
    for flaw in flaws:
        paint(rng, picture, solid, flaw, mm_per_px)
    picture[solid < 128] = DARK_BELT
    to_px = np.array([[1 / mm_per_px, 0, -0.5], [0, 1 / mm_per_px, -0.5], [0, 0, 1]])
    return Sample.of("planted", picture, Scene(picture, to_px, flaws).class_mask(classes))
