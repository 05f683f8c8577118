"""Batches for the look: the scan's own candidates on the training pictures, its false ones included."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from models.data.augment import relight
from models.data.crops import balanced
from models.data.dataset import Dataset, Label, Sample
from models.detection.candidates import Candidate
from models.detection.look import VIEW_PX, hints, view, window_around
from models.detection.region import Box, Region, frame_of

_ON_LABEL = 0.25  # a candidate is a label's when this share of the smaller lies in the other


@dataclass(frozen=True)
class Example:
    sample: Sample
    box: Box
    family: int
    label: Label | None

    @property
    def kind(self) -> int:
        return self.label.kind if self.label else 0


class Batch(NamedTuple):
    views: Tensor
    hints: Tensor
    kinds: Tensor
    masks: Tensor  # the share of each cell of the look's mask that the label covers


def examples(data: Dataset, families: list[int], propose: Callable[[Sample], list[Candidate]]) -> list[Example]:
    """Every candidate with the label it lies on, and every label that no candidate found."""
    found = []
    for sample in data.samples:
        own = [Example(sample, c.box, c.family, _label_under(c, sample, families)) for c in propose(sample)]
        missed = [label for label in sample.labels if not any(example.label is label for example in own)]
        found += own + [Example(sample, label.region.box, families[label.kind], label) for label in missed]
    return found


def _label_under(candidate: Candidate, sample: Sample, families: list[int]) -> Label | None:
    area = Region.filling(candidate.box)
    best, best_fit = None, 0.0
    for label in sample.labels:
        shared = area.overlap(label.region)
        akin = families[label.kind] == candidate.family
        # A long candidate that passes over a knot is not that knot.
        if shared >= _ON_LABEL * (min(area.area, label.region.area) if akin else area.area):
            fit = akin + shared / (area.area + label.region.area - shared)
            best, best_fit = (label, fit) if fit > best_fit else (best, best_fit)
    return best


class Views:
    def __init__(self, pool: list[Example], rng: np.random.Generator) -> None:
        self._pool, self._rng = pool, rng
        self._chances = balanced([example.kind for example in pool], 0.25)

    def batch(self, count: int, device: torch.device) -> Batch:
        chosen = [self._pool[index] for index in self._rng.choice(len(self._pool), count, p=self._chances)]
        views, hinted, masks = (torch.stack(part).to(device) for part in zip(*map(self._draw, chosen), strict=True))
        kinds = torch.tensor([example.kind for example in chosen], device=device)
        return Batch(views.permute(0, 3, 1, 2), hinted, kinds, masks)

    def _draw(self, example: Example) -> tuple[Tensor, Tensor, Tensor]:
        rng, box = self._rng, example.box
        if example.label and rng.random() < 0.25:
            box = example.label.region.box.grown(1)
        spread = np.tile([1 + 0.06 * box.width, 1 + 0.08 * box.height], 2)
        left, top, right, bottom = np.round(box + rng.normal(0, spread)).astype(int).tolist()
        box = Box(left, top, max(right, left + 4), max(bottom, top + 4))
        if box.meet(frame_of(example.sample.picture)).empty:
            box = example.box
        window = window_around(box)

        seen = view(torch.from_numpy(example.sample.picture), torch.from_numpy(example.sample.colour), window)
        covered = example.label.region.seen_in(window) if example.label else np.zeros((1, 1), bool)
        mask = torch.from_numpy(
            cv2.resize(covered.astype(np.float32), (VIEW_PX // 2,) * 2, interpolation=cv2.INTER_AREA)
        )
        mirrored = [axis for axis in (0, 1) if rng.random() < 0.5]
        seen = torch.from_numpy(relight(rng, seen.flip(mirrored).contiguous().numpy()))
        return seen, torch.tensor(hints(box, example.family)), mask.flip(mirrored)[None]
