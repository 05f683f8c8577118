"""Wood for inpainters to learn from, with its defects marked so that tiles avoid them."""

from dataclasses import replace
from pathlib import Path

import cv2

from models.bundle import Bundle
from models.data.dataset import Dataset, Label, Sample, load
from models.detection.detector import Detector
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
            data = Dataset(
                [*data.classes, "defect"], [_labelled(sample, detector, mm_per_px) for sample in data.samples]
            )
        sets[f"{number}-{folder.absolute().name}"] = data
    return sets


def _labelled(sample: Sample, detector: Detector, mm_per_px: float) -> Sample:
    zoom, labels = mm_per_px / detector.settings.mm_per_px, []
    for call in detector.detect(
        cv2.resize(sample.picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA).astype("uint8")
    ):
        box = Box(*(round(side / zoom) for side in call.region.box)).grown(1).meet(frame_of(sample.picture))
        if call.passes and not box.empty:
            labels.append(Label(1, Region.filling(box)))
    return replace(sample, labels=labels)
