"""From the scan's maps to the boxes that deserve a look."""

from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from models.detection.proposal import CELL_PX
from models.detection.region import Box, Region, components

_LONGEST_CELLS = 60  # a longer streak is looked at in pieces, each as long as those seen in training
_FRINGE = 0.45  # of the threshold: how far down a candidate is followed from its peak
_CORE = 0.4  # of a candidate's peak: the box hugs this, so that it does not swell as the threshold falls


class Candidate(NamedTuple):
    box: Box
    family: int
    peak: float  # the scan's highest probability in it


def propose(chances: NDArray[np.float32], threshold: float) -> list[Candidate]:
    """`chances` holds one probability map per family. A candidate peaks above `threshold`."""
    candidates = []
    for family, chance in enumerate(chances):
        # Contours cost time only where there is something, unlike labelling every cell of the map.
        contours, _ = cv2.findContours(
            (chance > _FRINGE * threshold).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )
        for contour in contours:
            x, y, width, height = cv2.boundingRect(contour)
            if chance[y : y + height, x : x + width].max() <= threshold:
                continue
            inside = cv2.drawContours(np.zeros((height, width), np.uint8), [contour - (x, y)], 0, (1,), -1)
            local = chance[y : y + height, x : x + width] * inside
            for core in components(local > max(_FRINGE * threshold, _CORE * local.max()), x, y):
                for piece in _pieces(core):
                    if (peak := float(chance[piece.box.slices][piece.pixels].max())) > threshold:
                        candidates.append(Candidate(Box(*(side * CELL_PX for side in piece.box)), family, peak))
    return candidates


def _pieces(region: Region) -> list[Region]:
    box = region.box
    if box.height <= _LONGEST_CELLS:
        return [region]
    cuts = np.linspace(0, box.height, -(-box.height // _LONGEST_CELLS) + 1).astype(int).tolist()
    return [
        part
        for start, end in pairwise(cuts)
        for part in components(region.pixels[start:end], box.left, box.top + start)
    ]
