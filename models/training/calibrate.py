"""Fits a detector's naming, confidences and thresholds."""

from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from models.data.dataset import Dataset
from models.detection.findings import Finding, to_detections
from models.detection.network import ConfidenceFit, DetectorSettings
from models.evaluation.detection import SERIOUS, match, passing

_FEWEST_CALLS = 60  # fewer would fit noise
_BIASES = -1.2, -0.9, -0.6, -0.3, 0, 0.3, 0.6, 0.9
# The costs of misnaming, against that of a serious defect named sound.
_SOUND_KNOT_WEIGHT = 1.5  # a sound knot named serious
_WRONG_KIND_WEIGHT = 0.5
_BIAS_WEIGHT = 0.004  # of its square, so that the smaller of two equal biases wins
_MOST_FALSE_SERIOUS_PER_M2 = 0.75  # a count of some twenty calls, so it needs a margin below 1
_SERIOUS_THRESHOLDS = np.arange(0.3, 0.8, 0.025).round(3).tolist()
_THRESHOLD = 0.47  # F1 is highest when a call is made at half of F1


def fit_naming(data: Dataset, findings: list[list[Finding]], settings: DetectorSettings) -> DetectorSettings:
    """Biases each serious kind in turn so that misnaming costs least. `findings` holds a list for each sample."""
    if sum(map(len, findings)) < _FEWEST_CALLS:
        return settings

    def biased(kind: str, bias: float) -> DetectorSettings:
        return _changed(settings, naming=settings.calibration.naming | {kind: bias})

    def cost(kind: str, bias: float) -> float:
        scores = _scores(data, findings, biased(kind, bias))
        named_sound = 1 - scores.get("serious_named_serious", 1)
        named_serious = scores.get("sound_named_serious", 0)
        wrong_kind = 1 - scores.get("kind_accuracy", 1)
        errors = named_sound + _SOUND_KNOT_WEIGHT * named_serious + _WRONG_KIND_WEIGHT * wrong_kind
        return errors + _BIAS_WEIGHT * bias**2

    for kind in sorted(SERIOUS.intersection(settings.classes)):
        best = min(_BIASES, key=partial(cost, kind))
        settings = biased(kind, best)
    return settings


def fit_confidence(data: Dataset, findings: list[list[Finding]], settings: DetectorSettings) -> DetectorSettings:
    """Fits the confidences, and then calls serious defects as readily as false punches allow."""
    if sum(map(len, findings)) < _FEWEST_CALLS:
        return settings
    weights, offsets = _regression(data, findings, settings)
    settings = _changed(settings, weights=weights, offsets=offsets)
    for threshold in _SERIOUS_THRESHOLDS:
        thresholds = {kind: threshold if kind in SERIOUS else _THRESHOLD for kind in settings.classes[1:]}
        settings = _changed(settings, thresholds=thresholds)
        if _scores(data, findings, settings)["false_serious_per_m2"] <= _MOST_FALSE_SERIOUS_PER_M2:
            break
    return settings


def _changed(settings: DetectorSettings, **changes: object) -> DetectorSettings:
    calibration = ConfidenceFit.model_validate(dict(settings.calibration) | changes)
    return settings.model_copy(update={"calibration": calibration})


def _scores(data: Dataset, findings: list[list[Finding]], settings: DetectorSettings) -> dict[str, float]:
    calls = [to_detections(each, settings) for each in findings]
    return match(data, passing(calls), settings.mm_per_px).scores()


def _regression(
    data: Dataset, findings: list[list[Finding]], settings: DetectorSettings
) -> tuple[list[float], dict[str, float]]:
    """Logistic regression of whether a call lay on a label: the evidence's weights, and each kind's offset."""
    evidence = {id(finding.region): finding.evidence() for each in findings for finding in each}
    calls = [to_detections(each, settings) for each in findings]
    cases = match(data, calls, settings.mm_per_px).calls
    kinds = list(dict.fromkeys(case.kind for case in cases))
    rows = []
    for case in cases:
        one_hot = [case.kind == kind for kind in kinds]
        rows.append([*evidence[id(case.region)], 1, *one_hot])
    on_label = np.array([case.other is not None for case in cases])
    default_weights = ConfidenceFit().weights
    prior = np.concatenate([default_weights, np.zeros(1 + len(kinds))])

    fitted = _fit_logistic(np.array(rows), on_label, prior)
    weights = fitted[: len(default_weights)]
    intercept, *by_kind = fitted[len(default_weights) :]
    own_offsets = dict(zip(kinds, by_kind, strict=True))
    offsets = {kind: round(intercept + own_offsets.get(kind, 0), 3) for kind in settings.classes[1:]}
    return weights.round(3).tolist(), offsets


def _fit_logistic(
    inputs: NDArray[np.float64], targets: NDArray[np.bool_], prior: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Weights for (N, K) inputs, with an L2 pull towards `prior`."""

    def cost_and_gradient(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        log_odds = inputs @ weights
        drift = weights - prior
        cost = np.logaddexp(0, log_odds).sum() - log_odds[targets].sum() + drift @ drift
        gradient = (expit(log_odds) - targets) @ inputs + 2 * drift
        return cost, gradient

    return minimize(cost_and_gradient, prior, jac=True).x
