"""Batches for the look: the scan's own candidates on the training pictures, its false ones included."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from models.data.augment import relight
from models.data.crops import balanced
from models.data.dataset import Dataset, Label, Sample
from models.data.species import SpeciesMixer, clear_scans
from models.detection.candidates import Candidate
from models.detection.classifier import VIEW_PX, box_geometry, view, window_around
from models.detection.region import Box, Region, frame_of

_ON_LABEL = 0.25  # a candidate is a label's when this share of the smaller lies in the other
_MIXED = 0.18  # of the views, with another species
_DECOYS = 0.16  # of the views
_DECOY_SCALES = 0.3, 0.42, 0.55, 0.75, 1, 1.3
_SIZE_DOUBT = 0.2  # of the log of a size hint, so that a name does not hang on one camera's scale


@dataclass(frozen=True)
class LabelledCandidate:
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


def examples(
    data: Dataset, families: list[int], propose: Callable[[Sample], list[Candidate]]
) -> list[LabelledCandidate]:
    """Every candidate with the label it lies on, and every label that no candidate found."""
    found = []
    for sample in data.samples:
        own = [LabelledCandidate(sample, c.box, c.family, _label_under(c, sample, families)) for c in propose(sample)]
        missed = [label for label in sample.labels if not any(example.label is label for example in own)]
        found += own + [LabelledCandidate(sample, label.region.box, families[label.kind], label) for label in missed]
    return found


def decoys(data: Dataset, propose: Callable[[Sample], list[Candidate]]) -> list[LabelledCandidate]:
    """What passes for a defect on clear wood, at several scales."""
    found = []
    for scan in clear_scans(data):
        for scale in _DECOY_SCALES:
            method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
            picture = cv2.resize(scan.picture, None, fx=scale, fy=scale, interpolation=method)
            sample = Sample.of(scan.name, picture, np.zeros(picture.shape[:2], np.uint8))
            found += [LabelledCandidate(sample, candidate.box, candidate.family, None) for candidate in propose(sample)]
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
    def __init__(
        self, data: Dataset, pool: list[LabelledCandidate], decoys: list[LabelledCandidate], rng: np.random.Generator
    ) -> None:
        self._pool = pool + decoys
        self._rng = rng
        self._mixer = SpeciesMixer(data, _MIXED, rng)
        by_kind = balanced([example.kind for example in pool], 0.25)
        by_species = balanced([example.sample.name for example in decoys], 0.5)
        chances = np.concatenate([(1 - _DECOYS) * by_kind, _DECOYS * by_species])
        self._chances = chances / chances.sum()

    def batch(self, count: int, device: torch.device) -> Batch:
        chosen = [self._pool[index] for index in self._rng.choice(len(self._pool), count, p=self._chances)]
        views, hinted, masks = (torch.stack(part).to(device) for part in zip(*map(self._draw, chosen), strict=True))
        kinds = torch.tensor([example.kind for example in chosen], device=device)
        return Batch(views.permute(0, 3, 1, 2), hinted, kinds, masks)

    def _draw(self, example: LabelledCandidate) -> tuple[Tensor, Tensor, Tensor]:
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
        if self._mixer.draws():
            defects = _defects_in(example.sample, window)
            seen = torch.from_numpy(self._mixer.mix(seen.numpy(), defects, (window.width, window.height)))
        mirrored = [axis for axis in (0, 1) if rng.random() < 0.5]
        seen = torch.from_numpy(relight(rng, seen.flip(mirrored).contiguous().numpy()))
        hinted = torch.tensor(box_geometry(box, example.family))
        hinted[:2] += rng.uniform(-_SIZE_DOUBT, _SIZE_DOUBT)
        return seen, hinted, mask.flip(mirrored)[None]


def _defects_in(sample: Sample, window: Box) -> NDArray[np.bool_]:
    """Where a view of the window shows any label."""
    covered = np.zeros((window.height, window.width), np.float32)
    for label in sample.labels:
        covered += label.region.seen_in(window)
    return cv2.resize(covered, (VIEW_PX, VIEW_PX), interpolation=cv2.INTER_AREA) > 0
