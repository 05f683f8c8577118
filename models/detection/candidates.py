"""From the proposal network's maps to the boxes that the classifier is shown."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from models.detection.proposal import CELL_PX
from models.detection.region import Box, Region, components

_LONGEST_CELLS = 60  # a longer streak is classified in pieces, each as long as those seen in training
_FRINGE = 0.45  # of the threshold: how far down a candidate is followed from its peak
_CORE = 0.4  # of a candidate's peak: the box hugs this, so that it does not swell as the threshold falls


class Candidate(NamedTuple):
    """A box, in pixels, that may hold a defect."""

    box: Box
    family: int  # which map found it: an index into `proposal.FAMILIES`
    peak: float  # that map's highest probability in it


def propose(chances: NDArray[np.float32], threshold: float) -> list[Candidate]:
    """`chances` is (families, rows, columns) of probabilities, by cell. A candidate peaks above `threshold`."""
    candidates = []
    for family, chance in enumerate(chances):
        for core in _cores(chance, threshold):
            for piece in _pieces(core):
                peak = float(chance[piece.box.slices][piece.pixels].max())
                if peak > threshold:
                    box_px = Box(*(side * CELL_PX for side in piece.box))
                    candidates.append(Candidate(box_px, family, peak))
    return candidates


def _cores(chance: NDArray[np.float32], threshold: float) -> Iterator[Region]:
    """The strong parts of each blob that peaks above the threshold."""
    fringe = _FRINGE * threshold
    # Contours cost time only where there is something, unlike labelling every cell of the map.
    contours, _ = cv2.findContours((chance > fringe).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    for contour in contours:
        x, y, width, height = cv2.boundingRect(contour)
        boxed = chance[y : y + height, x : x + width]
        if boxed.max() <= threshold:
            continue
        inside = np.zeros((height, width), np.uint8)
        cv2.drawContours(inside, [contour - (x, y)], 0, (1,), cv2.FILLED)
        blob = boxed * inside
        level = max(fringe, _CORE * blob.max())
        yield from components(blob > level, x, y)


def _pieces(region: Region) -> list[Region]:
    box = region.box
    if box.height <= _LONGEST_CELLS:
        return [region]
    count = math.ceil(box.height / _LONGEST_CELLS)
    cuts = np.linspace(0, box.height, count + 1).astype(int).tolist()
    pieces = []
    for start, end in pairwise(cuts):
        pieces += components(region.pixels[start:end], box.left, box.top + start)
    return pieces
