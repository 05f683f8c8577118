"""The BP network (He and Ye 2014). It has no stored weights: it learns each hole from the best-matching place."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

Floats = NDArray[np.float32]
Flags = NDArray[np.bool_]
Places = NDArray[np.intp]  # (N, 2) rows and columns

_INPUTS = 13
_HIDDEN = 8
_MOMENTUM = 0.6
_RATE = 0.01
_GOAL = 1e-3  # the mean squared error at which training stops
_MOST_STEPS = 5000
_MOST_SAMPLES = 256  # each colour of a pixel is one
_REACH = 3  # how far a pixel's inputs lie from it
_SPREADS = 8  # standard deviations of the picture that span the logistic's range

# A pixel's inputs are the 13 nearest pixels on a side that is already known.
_ROWS_ABOVE = [(row, column) for row in range(-_REACH, 0) for column in range(-2, 3)]
_ABOVE = np.array(sorted(_ROWS_ABOVE, key=lambda offset: np.hypot(*offset))[:_INPUTS])
_LEFT = _ABOVE[:, ::-1]
_SIDES = _ABOVE, -_ABOVE, _LEFT, -_LEFT


class _Weights(NamedTuple):
    """One small network for each side that a pixel may be reached from."""

    hidden: Floats  # (sides, inputs and a constant, hidden)
    output: Floats  # (sides, hidden, 1)


def bp(picture: NDArray[np.uint8], hole: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Fills each connected part of the (H, W) hole in an (H, W, 3) picture, ring by ring from its rim."""
    known = picture[hole == 0].astype(np.float32)
    centre = known.mean(0)
    spread = _SPREADS * known.std() + 1
    scaled = (picture - centre) / spread + 0.5
    values = np.pad(scaled, [(_REACH, _REACH), (_REACH, _REACH), (0, 0)]).astype(np.float32)
    missing = np.pad(hole > 0, _REACH, constant_values=True)
    values[missing] = 0.5

    count, parts = cv2.connectedComponents(hole)
    for number in range(1, count):
        part = np.pad(parts == number, _REACH)
        weights = _train(values, _training_places(values, missing, part))
        _fill_rings(values, missing, part, weights)

    filled = (values[_REACH:-_REACH, _REACH:-_REACH] - 0.5) * spread + centre
    return np.asarray(filled.round().clip(0, 255), np.uint8)


def _training_places(values: Floats, missing: Flags, part: Flags) -> Places:
    """The pixels to learn from: the wholly known place whose border best matches the hole's, or failing that any."""
    span = 2 * _REACH + 1
    usable = cv2.erode((~missing).view(np.uint8), np.ones((span, span), np.uint8))
    grown = _grown(part)
    x, y, width, height = cv2.boundingRect(grown)
    box = slice(y, y + height), slice(x, x + width)
    border = (grown[box] & ~missing[box]).astype(np.float32)
    shape = grown[box].astype(np.float32)
    unusable_under_shape = cv2.matchTemplate((1 - usable).astype(np.float32), shape, cv2.TM_CCORR)
    free = unusable_under_shape < 0.5
    if not free.any() or not border.any():
        return np.argwhere(usable)

    # Places are compared by each pixel's value, and by its difference from its neighbour.
    grey = values.mean(2)
    neighbour_known = np.roll(~missing, 1, axis=1)
    slope = np.diff(grey, axis=1, prepend=0.5) * neighbour_known
    features = np.dstack([grey, slope]).astype(np.float32)
    costs = cv2.matchTemplate(features, features[box], cv2.TM_SQDIFF, mask=border)
    costs = np.where(free, costs, np.inf)
    corner = np.unravel_index(costs.argmin(), costs.shape)
    return np.asarray(np.argwhere(part[box]) + corner, np.intp)


def _grown(flags: Flags) -> NDArray[np.uint8]:
    return cv2.dilate(flags.view(np.uint8), np.ones((3, 3), np.uint8))


def _neighbours(picture: NDArray[np.generic], places: Places, side: Places) -> NDArray[np.generic]:
    """(places, 13), and any further axis of the picture."""
    return picture[places[:, :1] + side[:, 0], places[:, 1:] + side[:, 1]]


def _inputs(values: Floats, places: Places) -> Floats:
    """(sides, places × 3 colours, 13 and a constant)."""
    by_side = []
    for side in _SIDES:
        around = np.asarray(_neighbours(values, places, side), np.float32)
        by_colour = around.transpose(0, 2, 1).reshape(-1, _INPUTS)
        constant = np.ones(len(by_colour), np.float32)
        by_side.append(np.column_stack([_SPREADS * (by_colour - 0.5), constant]))
    return np.stack(by_side)


def _train(values: Floats, places: Places) -> _Weights:
    """Batch gradient descent with momentum."""
    rng = np.random.default_rng(0)
    weights = _Weights(
        hidden=rng.normal(0, 0.2, (len(_SIDES), _INPUTS + 1, _HIDDEN)).astype(np.float32),
        output=rng.normal(0, 0.2, (len(_SIDES), _HIDDEN, 1)).astype(np.float32),
    )
    if not len(places):
        return weights
    places = rng.permutation(places)[: _MOST_SAMPLES // 3]
    inputs = _inputs(values, places)
    wanted = values[places[:, 0], places[:, 1]].reshape(-1, 1)
    changes = [np.zeros_like(layer) for layer in weights]
    for _ in range(_MOST_STEPS):
        hidden = expit(inputs @ weights.hidden)
        output = expit(hidden @ weights.output)
        if np.square(output - wanted).mean() < _GOAL:
            break
        output_delta = (output - wanted) * output * (1 - output)
        hidden_delta = output_delta @ weights.output.mT * hidden * (1 - hidden)
        gradients = inputs.mT @ hidden_delta, hidden.mT @ output_delta
        for layer, change, gradient in zip(weights, changes, gradients, strict=True):
            change *= _MOMENTUM
            change -= (1 - _MOMENTUM) * _RATE * gradient
            layer += change
    return weights


def _fill_rings(values: Floats, missing: Flags, part: Flags, weights: _Weights) -> None:
    """Changes `values` and `missing`. Each pixel is predicted from the side on which most is known."""
    while True:
        beside_known = _grown(~missing) > 0
        ring = np.argwhere(part & missing & beside_known)
        if not len(ring):
            return
        support = [_neighbours(~missing, ring, side).sum(1) for side in _SIDES]
        best_side = np.argmax(support, axis=0)
        hidden = expit(_inputs(values, ring) @ weights.hidden)
        predictions = expit(hidden @ weights.output).reshape(len(_SIDES), -1, 3)
        rows, columns = ring.T
        values[rows, columns] = predictions[best_side, np.arange(len(ring))]
        missing[rows, columns] = False
