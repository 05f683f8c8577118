"""Matches a detector's calls with labels, and works out the figures that a mill cares about."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models.data.dataset import Dataset, Sample
from models.detection.findings import Detection
from models.detection.region import Box, Region

SERIOUS = frozenset({"dead_knot", "cracked_knot", "knot_hole", "crack"})
_SERIOUS_MM, _LEAST_LABEL_MM, _LEAST_CALL_MM = 6, 4, 3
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
    labels: list[Case]
    calls: list[Case]
    area_m2: float

    def scores(self) -> dict[str, float]:
        """A figure with nothing to measure is left out."""
        serious = [label for label in self.labels if label.serious]
        shares = {
            "precision": [call.other is not None for call in self.calls if not call.repeat],
            "recall": [label.other is not None for label in self.labels],
            "recall_serious": [label.other is not None for label in serious],
            "serious_named_serious": [label.other in SERIOUS for label in serious],
            "sound_named_serious": [c.other in SERIOUS for c in self.labels if c.kind == "live_knot" and c.large],
            "kind_accuracy": [label.other == label.kind for label in self.labels if label.other],
        }
        scores = {name: float(np.mean(values)) for name, values in shares.items() if values}
        if self.labels:
            precision, recall = scores.get("precision", 0), scores["recall"]
            scores["f1"] = 2 * precision * recall / max(precision + recall, 1e-9)
        false = [call for call in self.calls if call.other is None]
        scores["false_per_m2"] = len(false) / self.area_m2
        scores["false_serious_per_m2"] = sum(call.serious for call in false) / self.area_m2
        return scores

    def curve(self, kind: str) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Recall and precision of one kind's boxes, as the threshold falls."""
        hits = np.cumsum([call.boxed for call in sorted(self.calls, key=lambda c: -c.confidence) if call.kind == kind])
        return hits / max(1, sum(label.kind == kind for label in self.labels)), hits / np.arange(1, len(hits) + 1)

    def average_precisions(self) -> dict[str, float]:
        kinds, counts = np.unique([label.kind for label in self.labels], return_counts=True)
        curves = {str(kind): self.curve(kind) for kind in kinds[counts >= _FEWEST_FOR_AP]}
        return {k: float(np.diff(r, prepend=0) @ np.maximum.accumulate(p[::-1])[::-1]) for k, (r, p) in curves.items()}


def summary(data: Dataset, calls: list[list[Detection]], mm_per_px: float) -> dict[str, float]:
    """The figures at the detector's thresholds, and mAP50 over all of its calls."""
    scores = match(data, ([call for call in each if call.passes] for each in calls), mm_per_px).scores()
    if precisions := match(data, calls, mm_per_px).average_precisions():
        scores["map50"] = float(np.mean(list(precisions.values())))
    return {name: round(value, 4) for name, value in scores.items()}


def match(data: Dataset, calls: Iterable[list[Detection]], mm_per_px: float) -> Matches:
    """`calls` holds a list for each sample, likeliest first."""

    def length_mm(region: Region) -> float:
        return max(region.box.width, region.box.height) * mm_per_px

    labelled, made, area_px = [], [], 0
    for sample, found in zip(data.samples, calls, strict=True):
        area_px += sample.area_px
        found = [call for call in found if length_mm(call.region) >= _LEAST_CALL_MM]
        labels = [(data.classes[label.kind], label.region) for label in sample.labels]
        unboxed = [(kind, region) for kind, region in labels if length_mm(region) >= _LEAST_LABEL_MM]
        for kind, region in unboxed:
            index = _covering(region, [call.region for call in found])
            labelled.append(Case(sample, region, kind, length_mm(region), None if index is None else found[index].kind))
        credited = set()
        for call in found:
            index = _covering(call.region, [region for _, region in labels])
            fits = [
                each for each in unboxed if each[0] == call.kind and _box_overlap(each[1].box, call.region.box) >= 0.5
            ]
            if fits:
                unboxed.remove(fits[0])
            other, repeat = (None, False) if index is None else (labels[index][0], index in credited)
            made.append(
                Case(sample, call.region, call.kind, length_mm(call.region), other, call.confidence, repeat, bool(fits))
            )
            credited.add(index)
    return Matches(labelled, made, area_px * mm_per_px**2 / 1e6)


def _covering(region: Region, others: list[Region]) -> int | None:
    shared = [region.overlap(other) for other in others]
    return int(np.argmax(shared)) if sum(shared) >= _COVERED * region.area else None


def _box_overlap(a: Box, b: Box) -> float:
    common = a.meet(b)
    shared = 0 if common.empty else common.width * common.height
    return shared / (a.width * a.height + b.width * b.height - shared)
