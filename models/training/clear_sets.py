"""Wood for inpainters to learn from, with its defects marked so that tiles avoid them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from models.bundle import Bundle
from models.data.dataset import Dataset, Label, Sample, load
from models.detection.detector import Detector
from models.detection.preprocessing import DetectorInput
from models.detection.region import Box, Region, frame_of
from models.runtime import best_device


def clear_sets(folders: list[Path], mm_per_px: float, split: str = "train") -> dict[str, Dataset]:
    """By folder. The shipped detector labels a folder that has no labels of its own."""
    sets = {}
    for number, folder in enumerate(folders, 1):
        data = load([folder])
        data = data.part("train") if split == "train" else data.for_testing()
        if len(data.classes) == 1:
            detector = Detector.load(Bundle.open("detector", "detector"), best_device())
            samples = [_labelled(sample, detector, mm_per_px) for sample in data.samples]
            data = Dataset([*data.classes, "defect"], samples)
        sets[f"{number}-{folder.absolute().name}"] = data
    return sets


def _labelled(sample: Sample, detector: Detector, mm_per_px: float) -> Sample:
    zoom = mm_per_px / detector.settings.mm_per_px
    posed = DetectorInput.of(sample.picture, sample.colour, np.eye(3), zoom, across=False)
    step_px = posed.to_source[0, 0]
    labels = []
    for call in detector.detect(posed.picture, posed.colour):
        in_sample = Box(*(round(side * step_px) for side in call.region.box))
        box = in_sample.grown(1).meet(frame_of(sample.picture))
        if call.passes and not box.empty:
            labels.append(Label(1, Region.filling(box)))
    return replace(sample, labels=labels)
