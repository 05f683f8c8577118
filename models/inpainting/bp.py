"""The BP network (He and Ye 2014). It has no stored weights: it learns each hole from the best-matching place."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

_INPUTS, _HIDDEN, _MOMENTUM, _RATE, _GOAL, _MOST_STEPS = 13, 8, 0.6, 0.01, 1e-3, 5000
_MOST_SAMPLES = 256
_REACH = 3
# A pixel's inputs are the 13 nearest pixels on the side that is already known; this is for "above".
_ABOVE = np.array(
    sorted(((y, x) for y in range(-_REACH, 0) for x in range(-2, 3)), key=lambda at: np.hypot(*at))[:_INPUTS]
)
_SIDES = _ABOVE, -_ABOVE, _ABOVE[:, ::-1], -_ABOVE[:, ::-1]

Floats = NDArray[np.float32]


def bp(picture: NDArray[np.uint8], hole: NDArray[np.uint8]) -> NDArray[np.uint8]:
    missing = np.pad(hole > 0, _REACH, constant_values=True)
    known = picture[hole == 0].astype(np.float32)
    centre, spread = known.mean(0), 8 * known.std() + 1  # into the middle of the logistic's range
    values = np.pad((picture - centre) / spread + 0.5, [(_REACH, _REACH)] * 2 + [(0, 0)]).astype(np.float32)
    values[missing] = 0.5
    count, parts = cv2.connectedComponents(hole)
    for part in range(1, count):
        own = np.pad(parts == part, _REACH)
        _fill_rings(values, missing, own, _train(values, _lesson(values, missing, own)))
    return np.asarray(((values[_REACH:-_REACH, _REACH:-_REACH] - 0.5) * spread + centre).round().clip(0, 255), np.uint8)


def _lesson(values: Floats, missing: NDArray[np.bool_], own: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The pixels to learn from: the wholly known place whose border best matches the hole's, or failing that any."""
    usable = cv2.erode((~missing).view(np.uint8), np.ones((2 * _REACH + 1,) * 2, np.uint8))
    grown = cv2.dilate(own.view(np.uint8), np.ones((3, 3), np.uint8))
    x, y, width, height = cv2.boundingRect(grown)
    box = slice(y, y + height), slice(x, x + width)
    border, shape = (grown[box] & ~missing[box]).astype(np.float32), grown[box].astype(np.float32)
    free = cv2.matchTemplate((1 - usable).astype(np.float32), shape, cv2.TM_CCORR) < 0.5
    if not free.any() or not border.any():
        return np.argwhere(usable)
    grey = values.mean(2)
    # Strictly: by each pixel's value, and by its difference from its neighbour.
    features = np.dstack([grey, np.diff(grey, axis=1, prepend=0.5) * np.roll(~missing, 1, 1)]).astype(np.float32)
    costs = np.where(free, cv2.matchTemplate(features, features[box], cv2.TM_SQDIFF, mask=border), np.inf)
    return np.asarray(np.argwhere(own[box]) + np.unravel_index(costs.argmin(), costs.shape), np.intp)


def _inputs(values: Floats, places: NDArray[np.intp], side: NDArray[np.intp]) -> Floats:
    """(places × 3 colours, 13 and a constant)."""
    around = values[places[:, :1] + side[:, 0], places[:, 1:] + side[:, 1]].transpose(0, 2, 1).reshape(-1, _INPUTS)
    return np.column_stack([8 * (around - 0.5), np.ones(len(around), np.float32)])


def _train(values: Floats, places: NDArray[np.intp]) -> list[Floats]:
    """Batch gradient descent with momentum, on one network for each side that a pixel may be reached from."""
    rng = np.random.default_rng(0)
    weights = [
        rng.normal(0, 0.2, (len(_SIDES), *shape)).astype(np.float32) for shape in ((_INPUTS + 1, _HIDDEN), (_HIDDEN, 1))
    ]
    if not len(places):
        return weights
    places = rng.permutation(places)[: _MOST_SAMPLES // 3]
    inputs, wanted = (
        np.stack([_inputs(values, places, side) for side in _SIDES]),
        values[tuple(places.T)].reshape(-1, 1),
    )
    changes = [np.zeros_like(layer) for layer in weights]
    for _ in range(_MOST_STEPS):
        hidden = expit(inputs @ weights[0])
        output = expit(hidden @ weights[1])
        if np.square(output - wanted).mean() < _GOAL:
            break
        late = (output - wanted) * output * (1 - output)
        early = late @ weights[1].transpose(0, 2, 1) * hidden * (1 - hidden)
        for layer, change, fed, blame in zip(weights, changes, (inputs, hidden), (early, late), strict=True):
            change *= _MOMENTUM
            change -= (1 - _MOMENTUM) * _RATE * (fed.transpose(0, 2, 1) @ blame)
            layer += change
    return weights


def _fill_rings(values: Floats, missing: NDArray[np.bool_], own: NDArray[np.bool_], weights: list[Floats]) -> None:
    while (
        ring := np.argwhere(own & missing & (cv2.dilate((~missing).view(np.uint8), np.ones((3, 3), np.uint8)) > 0))
    ).size:
        support = [(~missing[ring[:, :1] + side[:, 0], ring[:, 1:] + side[:, 1]]).sum(1) for side in _SIDES]
        inputs = np.stack([_inputs(values, ring, side) for side in _SIDES])
        guesses = expit(expit(inputs @ weights[0]) @ weights[1]).reshape(len(_SIDES), -1, 3)
        values[tuple(ring.T)] = guesses[np.argmax(support, axis=0), np.arange(len(ring))]
        missing[tuple(ring.T)] = False
