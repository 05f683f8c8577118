"""From what the classifier saw in each candidate to one named call for each defect."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from models.detection.network import DetectorSettings
from models.detection.region import Box, Region, union

_SAME = 0.5  # two findings are one thing when this share of the smaller lies in the other
_WORTH_JOINING = 0.3  # a less likely piece does not lengthen its neighbour


@dataclass(frozen=True)
class Finding:
    """One candidate as the classifier outlined and scored it, before calibration."""

    region: Region
    chances: NDArray[np.float32]  # (classes,); the first is the background
    peak: float  # the proposal network's highest probability in it
    crispness: float  # of the mask: 1 when every pixel of it is certain
    features: NDArray[np.float32]  # (FEATURES,), from the classifier

    @property
    def real(self) -> float:
        """The classifier's chance that it is a defect of any kind."""
        return 1 - float(self.chances[0])

    def kind(self, settings: DetectorSettings) -> int:
        """The index of its likeliest class other than the background."""
        bias = [settings.calibration.naming.get(name, 0) for name in settings.classes[1:]]
        scores = np.log(self.chances[1:] + 1e-9) + bias
        return 1 + int(np.argmax(scores))

    def evidence(self) -> list[float]:
        """The inputs of the logistic regression that gives its confidence."""
        log_area = math.log(self.region.area / 100)
        return [_log_odds(self.real), _log_odds(self.peak), _log_odds(self.crispness), log_area]


def _log_odds(chance: float) -> float:
    """Finite at 0 and at 1."""
    return math.log((chance + 1e-3) / (1.001 - chance))


@dataclass(frozen=True)
class Detection:
    """A call: a named defect with its calibrated confidence and its pixels."""

    kind: str
    confidence: float  # that there is a defect of this kind
    region: Region
    passes: bool  # the threshold for there being a defect at all


def merge_findings(findings: list[Finding], settings: DetectorSettings) -> list[Finding]:
    """Pieces of one streak become one finding, and so does what both proposal maps found."""
    kept: list[Finding] = []
    boxes = np.zeros((len(findings), 4), int)  # of those kept, as an array so that they are searched at once
    for finding in sorted(findings, key=lambda each: -each.real):
        for index in _touching(boxes[: len(kept)], finding.region.box):
            merged = _merged(kept[index], finding, settings)
            if merged:
                kept[index] = merged
                boxes[index] = merged.region.box
                break
        else:
            boxes[len(kept)] = finding.region.box
            kept.append(finding)
    return kept


def _touching(boxes: NDArray[np.int_], box: Box) -> NDArray[np.intp]:
    """The indices of those (N, 4) boxes that overlap or adjoin the box."""
    near = box.grown(1)
    starts_before_its_end = (boxes[:, :2] < near[2:]).all(1)
    ends_after_its_start = (boxes[:, 2:] > near[:2]).all(1)
    return np.flatnonzero(starts_before_its_end & ends_after_its_start)


def _merged(first: Finding, second: Finding, settings: DetectorSettings) -> Finding | None:
    """Both as one finding, or None if they are two things. `first` is the likelier."""
    first_kind = first.kind(settings)
    second_kind = second.kind(settings)
    shared_px = first.region.overlap(second.region)
    if first_kind == second_kind and shared_px and second.real > _WORTH_JOINING:
        return replace(first, region=union([first.region, second.region]), peak=max(first.peak, second.peak))

    same_family = settings.families[first_kind] == settings.families[second_kind]
    second_is_covered = shared_px > _SAME * second.region.area
    first_is_covered = shared_px > _SAME * first.region.area
    if second_is_covered and (same_family or first_is_covered):
        return first
    return None


def to_detections(findings: list[Finding], settings: DetectorSettings) -> list[Detection]:
    """Applies the calibration. Likeliest first, with those below their threshold."""
    calls = [_to_detection(finding, settings) for finding in findings]
    return sorted(calls, key=lambda call: -call.confidence)


def _to_detection(finding: Finding, settings: DetectorSettings) -> Detection:
    """A knot that is surely there passes, however unsure its name is."""
    fitted = settings.calibration
    index = finding.kind(settings)
    kind = settings.classes[index]
    log_odds = np.dot(fitted.weights, finding.evidence()) + fitted.offsets.get(kind, 0)
    chance_present = float(expit(log_odds))
    chance_named_right = float(finding.chances[index] / finding.chances[1:].sum())
    passes = chance_present >= fitted.thresholds.get(kind, 0.5)
    return Detection(kind, chance_present * chance_named_right, finding.region, passes)
