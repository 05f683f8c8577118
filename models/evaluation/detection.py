"""Matches a detector's calls with labels, and works out the figures that a mill cares about."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models.data.dataset import Dataset, Sample
from models.detection.findings import Detection
from models.detection.region import Box, Region

SERIOUS = frozenset({"dead_knot", "cracked_knot", "knot_hole", "crack"})
_SERIOUS_MM = 6
_LEAST_LABEL_MM = 4
_LEAST_CALL_MM = 3
_LEAST_IOU = 0.5  # of two boxes, for average precision
_COVERED = 0.3  # of a label or a call, by the other side
_FEWEST_FOR_AP = 10  # labels of a kind


@dataclass(frozen=True)
class Case:
    """A label or a call, and what lay on the other side."""

    sample: Sample
    region: Region
    kind: str
    length_mm: float
    other: str | None  # the kind on the other side, if there is one
    confidence: float = 1
    repeat: bool = False  # a second call on one label
    boxed: bool = False  # a call of the right kind whose box overlaps the label's by half

    @property
    def large(self) -> bool:
        return self.length_mm >= _SERIOUS_MM

    @property
    def serious(self) -> bool:
        return self.large and self.kind in SERIOUS


@dataclass(frozen=True)
class Matches:
    """Every label and every call on some area of wood, each with what it met on the other side."""

    labels: list[Case]
    calls: list[Case]
    area_m2: float

    def scores(self) -> dict[str, float]:
        """A figure with nothing to measure is left out."""
        serious = [label for label in self.labels if label.serious]
        sound = [label for label in self.labels if label.kind == "live_knot" and label.large]
        shares = {
            "precision": [call.other is not None for call in self.calls if not call.repeat],
            "recall": [label.other is not None for label in self.labels],
            "recall_serious": [label.other is not None for label in serious],
            "serious_named_serious": [label.other in SERIOUS for label in serious],
            "sound_named_serious": [label.other in SERIOUS for label in sound],
            "kind_accuracy": [label.other == label.kind for label in self.labels if label.other],
        }
        scores = {name: float(np.mean(values)) for name, values in shares.items() if values}
        if self.labels:
            precision = scores.get("precision", 0)
            recall = scores["recall"]
            scores["f1"] = 2 * precision * recall / max(precision + recall, 1e-9)
        false = [call for call in self.calls if call.other is None]
        scores["false_per_m2"] = len(false) / self.area_m2
        scores["false_serious_per_m2"] = sum(call.serious for call in false) / self.area_m2
        return scores

    def curve(self, kind: str) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Recall and precision of one kind's boxes, as the threshold falls."""
        likeliest_first = sorted(self.calls, key=lambda call: -call.confidence)
        hits = np.cumsum([call.boxed for call in likeliest_first if call.kind == kind])
        labels = sum(label.kind == kind for label in self.labels)
        recall = hits / max(1, labels)
        precision = hits / np.arange(1, len(hits) + 1)
        return recall, precision

    def average_precisions(self) -> dict[str, float]:
        """AP50 of each kind that has enough labels."""
        kinds, counts = np.unique([label.kind for label in self.labels], return_counts=True)
        averages = {}
        for kind in kinds[counts >= _FEWEST_FOR_AP]:
            recall, precision = self.curve(kind)
            best_from_here = np.maximum.accumulate(precision[::-1])[::-1]
            averages[str(kind)] = float(np.diff(recall, prepend=0) @ best_from_here)
        return averages


def passing(calls: Iterable[list[Detection]]) -> list[list[Detection]]:
    """Of each sample's calls, those that pass their threshold."""
    return [[call for call in each if call.passes] for each in calls]


def summary(data: Dataset, calls: list[list[Detection]], mm_per_px: float) -> dict[str, float]:
    """The figures at the detector's thresholds, and mAP50 over all of its calls."""
    scores = match(data, passing(calls), mm_per_px).scores()
    precisions = match(data, calls, mm_per_px).average_precisions()
    if precisions:
        scores["map50"] = float(np.mean(list(precisions.values())))
    return {name: round(value, 4) for name, value in scores.items()}


def match(data: Dataset, calls: Iterable[list[Detection]], mm_per_px: float) -> Matches:
    """`calls` holds a list for each sample, likeliest first."""
    label_cases = []
    call_cases = []
    for sample, found in zip(data.samples, calls, strict=True):
        found = [call for call in found if _length_mm(call.region, mm_per_px) >= _LEAST_CALL_MM]
        labels = _label_cases(sample, data.classes, found, mm_per_px)
        label_cases += labels
        call_cases += _call_cases(sample, data.classes, found, labels, mm_per_px)
    area_px = sum(sample.area_px for sample in data.samples)
    return Matches(label_cases, call_cases, area_px * mm_per_px**2 / 1e6)


def _label_cases(sample: Sample, classes: list[str], calls: list[Detection], mm_per_px: float) -> list[Case]:
    """The labels that are large enough to have to be found."""
    cases = []
    for label in sample.labels:
        length_mm = _length_mm(label.region, mm_per_px)
        if length_mm < _LEAST_LABEL_MM:
            continue
        index = _covering(label.region, [call.region for call in calls])
        called = None if index is None else calls[index].kind
        cases.append(Case(sample, label.region, classes[label.kind], length_mm, called))
    return cases


def _call_cases(
    sample: Sample, classes: list[str], calls: list[Detection], large_labels: list[Case], mm_per_px: float
) -> list[Case]:
    """A call on a label of any size is no false call, but only a large label's box counts for average precision."""
    unboxed = list(large_labels)
    credited: set[int] = set()
    cases = []
    for call in calls:
        fits = [
            label
            for label in unboxed
            if label.kind == call.kind and _box_iou(label.region.box, call.region.box) >= _LEAST_IOU
        ]
        if fits:
            unboxed.remove(fits[0])
        index = _covering(call.region, [label.region for label in sample.labels])
        repeat = index in credited
        labelled = None
        if index is not None:
            labelled = classes[sample.labels[index].kind]
            credited.add(index)
        length_mm = _length_mm(call.region, mm_per_px)
        cases.append(Case(sample, call.region, call.kind, length_mm, labelled, call.confidence, repeat, bool(fits)))
    return cases


def _length_mm(region: Region, mm_per_px: float) -> float:
    return max(region.box.width, region.box.height) * mm_per_px


def _covering(region: Region, others: list[Region]) -> int | None:
    """The index of the one that covers most of the region, if together they cover enough of it."""
    shared = [region.overlap(other) for other in others]
    return int(np.argmax(shared)) if sum(shared) >= _COVERED * region.area else None


def _box_iou(a: Box, b: Box) -> float:
    common = a.meet(b)
    shared = 0 if common.empty else common.width * common.height
    return shared / (a.width * a.height + b.width * b.height - shared)
