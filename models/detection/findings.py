"""From what the look saw in each candidate to one named call for each defect."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from models.detection.network import DetectorSettings
from models.detection.region import Region, union

_SAME = 0.5  # two findings are one thing when this share of the smaller lies in the other
_WORTH_JOINING = 0.3  # a less likely piece does not lengthen its neighbour


@dataclass(frozen=True)
class Finding:
    region: Region
    chances: NDArray[np.float32]  # by class; the first is the background
    peak: float  # of the scan
    crispness: float  # of the mask: 1 when every pixel of it is certain
    features: NDArray[np.float32]  # of the look

    @property
    def real(self) -> float:
        return 1 - float(self.chances[0])

    def kind(self, settings: DetectorSettings) -> int:
        bias = [settings.calibration.naming.get(name, 0) for name in settings.classes[1:]]
        return 1 + int(np.argmax(np.log(self.chances[1:] + 1e-9) + bias))

    def evidence(self) -> list[float]:
        odds = [math.log((chance + 1e-3) / (1.001 - chance)) for chance in (self.real, self.peak, self.crispness)]
        return [*odds, math.log(self.region.area / 100)]


@dataclass(frozen=True)
class Detection:
    kind: str
    confidence: float  # that there is a defect of this kind
    region: Region
    passes: bool  # the threshold for there being a defect at all


def joined(findings: list[Finding], settings: DetectorSettings) -> list[Finding]:
    """Pieces of one streak become one finding, and so does what both of the scan's maps found."""
    kept: list[Finding] = []
    boxes = np.zeros((len(findings), 4), int)
    for finding in sorted(findings, key=lambda each: -each.real):
        near = finding.region.box.grown(1)
        close = (boxes[: len(kept), :2] < near[2:]).all(1) & (boxes[: len(kept), 2:] > near[:2]).all(1)
        for index in np.flatnonzero(close):
            if merged := _merged(kept[index], finding, settings):
                kept[index], boxes[index] = merged, merged.region.box
                break
        else:
            boxes[len(kept)] = finding.region.box
            kept.append(finding)
    return kept


def _merged(first: Finding, second: Finding, settings: DetectorSettings) -> Finding | None:
    kinds, shared = (first.kind(settings), second.kind(settings)), first.region.overlap(second.region)
    akin = settings.families[kinds[0]] == settings.families[kinds[1]]
    if kinds[0] == kinds[1] and shared and second.real > _WORTH_JOINING:
        return replace(first, region=union([first.region, second.region]), peak=max(first.peak, second.peak))
    return first if shared > _SAME * second.region.area and (akin or shared > _SAME * first.region.area) else None


def called(finding: Finding, settings: DetectorSettings) -> Detection:
    """A knot that is surely there passes, however unsure its name is."""
    fitted, kind = settings.calibration, settings.classes[index := finding.kind(settings)]
    present = float(expit(np.dot(fitted.weights, finding.evidence()) + fitted.offsets.get(kind, 0)))
    named = float(finding.chances[index] / finding.chances[1:].sum())
    return Detection(kind, present * named, finding.region, present >= fitted.thresholds.get(kind, 0.5))
