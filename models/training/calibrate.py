"""Fits a detector's naming, confidences and thresholds."""

from collections import Counter
from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from models.data.dataset import Dataset
from models.detection.findings import Detection, Finding, called
from models.detection.network import ConfidenceFit, DetectorSettings
from models.evaluation.detection import SERIOUS, match

_FEWEST_CALLS = 60  # fewer would fit noise
_BIASES = -1.2, -0.9, -0.6, -0.3, 0, 0.3, 0.6, 0.9
_SOUND_KNOT_WEIGHT = 1.5  # of a sound knot named serious, against a serious one named sound
_MOST_FALSE_SERIOUS_PER_M2 = 0.75  # a count of some twenty calls, so it needs a margin below 1
_THRESHOLD = 0.47  # F1 is highest when a call is made at half of F1


def fit_naming(data: Dataset, findings: list[list[Finding]], settings: DetectorSettings) -> DetectorSettings:
    """`findings` holds a list for each sample."""

    def leaning(kind: str, bias: float) -> DetectorSettings:
        return _changed(settings, naming=settings.calibration.naming | {kind: bias})

    def misnaming(kind: str, bias: float) -> float:
        found = _scores(data, findings, leaning(kind, bias))
        errors = 1 - found.get("serious_named_serious", 1) + _SOUND_KNOT_WEIGHT * found.get("sound_named_serious", 0)
        return errors + 0.5 * (1 - found.get("kind_accuracy", 1)) + 0.004 * bias**2

    for kind in sorted(SERIOUS.intersection(settings.classes)) if sum(map(len, findings)) >= _FEWEST_CALLS else ():
        settings = leaning(kind, min(_BIASES, key=partial(misnaming, kind)))
    return settings


def fit_confidence(data: Dataset, findings: list[list[Finding]], settings: DetectorSettings) -> DetectorSettings:
    """Then calls serious defects as readily as false punches allow."""
    if sum(map(len, findings)) < _FEWEST_CALLS:
        return settings
    settings = _changed(settings, **_regression(data, findings, settings))
    for threshold in np.arange(0.3, 0.8, 0.025).round(3).tolist():
        settings = _changed(
            settings, thresholds={kind: threshold if kind in SERIOUS else _THRESHOLD for kind in settings.classes[1:]}
        )
        if _scores(data, findings, settings)["false_serious_per_m2"] <= _MOST_FALSE_SERIOUS_PER_M2:
            break
    return settings


def _changed(settings: DetectorSettings, **changes: object) -> DetectorSettings:
    return settings.model_copy(
        update={"calibration": ConfidenceFit.model_validate(dict(settings.calibration) | changes)}
    )


def _scores(data: Dataset, findings: list[list[Finding]], settings: DetectorSettings) -> dict[str, float]:
    return match(
        data, ([call for call in calls(each, settings) if call.passes] for each in findings), settings.mm_per_px
    ).scores()


def calls(findings: list[Finding], settings: DetectorSettings) -> list[Detection]:
    return sorted((called(finding, settings) for finding in findings), key=lambda call: -call.confidence)


def _regression(data: Dataset, findings: list[list[Finding]], settings: DetectorSettings) -> dict[str, object]:
    """Logistic regression of whether a call lay on a label."""
    evidence = {id(finding.region): finding.evidence() for each in findings for finding in each}
    cases = match(data, (calls(each, settings) for each in findings), settings.mm_per_px).calls
    kinds = list(Counter(case.kind for case in cases))
    inputs = np.array([[*evidence[id(case.region)], 1, *(case.kind == kind for kind in kinds)] for case in cases])
    right, count = np.array([case.other is not None for case in cases]), len(ConfidenceFit().weights)
    prior = np.concatenate([ConfidenceFit().weights, np.zeros(1 + len(kinds))])

    def cost(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds, drift = inputs @ weights, weights - prior
        return np.logaddexp(0, odds).sum() - odds[right].sum() + drift @ drift, (
            expit(odds) - right
        ) @ inputs + 2 * drift

    weights = minimize(cost, prior, jac=True).x
    own = dict(zip(kinds, weights[count + 1 :], strict=True))
    offsets = {kind: round(weights[count] + own.get(kind, 0), 3) for kind in settings.classes[1:]}
    return {"weights": weights[:count].round(3).tolist(), "offsets": offsets}
