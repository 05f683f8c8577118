"""Batches for the classifier: the proposal network's candidates on the training pictures, its false ones included."""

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
from models.detection.classifier import MASK_PX, VIEW_PX, box_geometry, view, window_around
from models.detection.region import Box, Region, frame_of

_ON_LABEL = 0.25  # a candidate is a label's when this share of the smaller lies in the other
_MIXED = 0.18  # of the views, with another species
_DECOYS = 0.16  # of the views
_DECOY_SCALES = 0.3, 0.42, 0.55, 0.75, 1, 1.3
_SIZE_DOUBT = 0.2  # of the log of a view's scale, so that a name does not hang on one camera's
_TRUE_BOXES = 0.25  # of the views of defects, which take the label's box and not the candidate's
_LEAST_BOX_PX = 4


@dataclass(frozen=True)
class LabelledCandidate:
    """A box in a sample, with the label that it lies on. With none, it is a false candidate."""

    sample: Sample
    box: Box
    family: int
    label: Label | None

    @property
    def kind(self) -> int:
        return self.label.kind if self.label else 0


class Batch(NamedTuple):
    """The classifier's inputs and targets."""

    views: Tensor  # (N, 3, 64, 64) relative colour
    geometry: Tensor  # (N, 5)
    kinds: Tensor  # (N,) class indices
    masks: Tensor  # (N, 1, 32, 32): the share of each cell that the label covers


def labelled_candidates(
    data: Dataset, families: list[int], propose: Callable[[Sample], list[Candidate]]
) -> list[LabelledCandidate]:
    """Every candidate with the label it lies on, and every label that no candidate found."""
    found = []
    for sample in data.samples:
        proposed = []
        for candidate in propose(sample):
            label = _label_under(candidate, sample, families)
            proposed.append(LabelledCandidate(sample, candidate.box, candidate.family, label))
        found += proposed
        for label in sample.labels:
            if not any(each.label is label for each in proposed):
                found.append(LabelledCandidate(sample, label.region.box, families[label.kind], label))
    return found


def decoys(data: Dataset, propose: Callable[[Sample], list[Candidate]]) -> list[LabelledCandidate]:
    """Hard negatives: what passes for a defect on the clear scans, at several scales."""
    found = []
    for scan in clear_scans(data):
        for scale in _DECOY_SCALES:
            method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
            picture = cv2.resize(scan.picture, None, fx=scale, fy=scale, interpolation=method)
            sample = Sample.of(scan.name, picture, np.zeros(picture.shape[:2], np.uint8))
            found += [LabelledCandidate(sample, candidate.box, candidate.family, None) for candidate in propose(sample)]
    return found


def _label_under(candidate: Candidate, sample: Sample, families: list[int]) -> Label | None:
    """A label of the candidate's own family comes first, and then the one that overlaps it best."""
    box = Region.filling(candidate.box)
    best = None
    best_fit = (False, 0.0)
    for label in sample.labels:
        shared_px = box.overlap(label.region)
        same_family = families[label.kind] == candidate.family
        # A long candidate that passes over a knot is not that knot.
        whole_px = min(box.area, label.region.area) if same_family else box.area
        if shared_px < _ON_LABEL * whole_px:
            continue
        iou = shared_px / (box.area + label.region.area - shared_px)
        if (same_family, iou) > best_fit:
            best = label
            best_fit = (same_family, iou)
    return best


class Views:
    """Draws augmented views of candidates and decoys. Rare kinds and species come more often than their share."""

    def __init__(
        self, data: Dataset, pool: list[LabelledCandidate], decoys: list[LabelledCandidate], rng: np.random.Generator
    ) -> None:
        self._pool = pool + decoys
        self._rng = rng
        self._mixer = SpeciesMixer(data, _MIXED, rng)
        by_kind = balanced([example.kind for example in pool], power=0.25)
        by_species = balanced([example.sample.name for example in decoys], power=0.5)
        chances = np.concatenate([(1 - _DECOYS) * by_kind, _DECOYS * by_species])
        self._chances = chances / chances.sum()

    def batch(self, count: int, device: torch.device) -> Batch:
        chosen = [self._pool[index] for index in self._rng.choice(len(self._pool), count, p=self._chances)]
        drawn = [self._draw(example) for example in chosen]
        views, geometry, masks = (torch.stack(part).to(device) for part in zip(*drawn, strict=True))
        kinds = torch.tensor([example.kind for example in chosen], device=device)
        return Batch(views.permute(0, 3, 1, 2), geometry, kinds, masks)

    def _draw(self, example: LabelledCandidate) -> tuple[Tensor, Tensor, Tensor]:
        """One view (64, 64, 3), its geometry (5,) and its mask (1, 32, 32)."""
        rng = self._rng
        sample = example.sample
        box = self._jittered_box(example)
        window = window_around(box)
        seen = view(torch.from_numpy(sample.picture), torch.from_numpy(sample.colour), window)
        if self._mixer.draws():
            defects = _defects_in(sample, window)
            seen = torch.from_numpy(self._mixer.mix(seen.numpy(), defects, (window.width, window.height)))

        mirrored = [axis for axis in (0, 1) if rng.random() < 0.5]
        seen = seen.flip(mirrored).contiguous()
        mask = _target_mask(example.label, window).flip(mirrored)
        seen = torch.from_numpy(relight(rng, seen.numpy()))
        geometry = torch.tensor(box_geometry(box, example.family))
        geometry[:2] += rng.uniform(-_SIZE_DOUBT, _SIZE_DOUBT)
        return seen, geometry, mask[None]

    def _jittered_box(self, example: LabelledCandidate) -> Box:
        box = example.box
        if example.label and self._rng.random() < _TRUE_BOXES:
            box = example.label.region.box.grown(1)
        across_px = 1 + 0.06 * box.width
        along_px = 1 + 0.08 * box.height
        jitter = self._rng.normal(0, [across_px, along_px, across_px, along_px])
        left, top, right, bottom = np.round(box + jitter).astype(int).tolist()
        box = Box(left, top, max(right, left + _LEAST_BOX_PX), max(bottom, top + _LEAST_BOX_PX))
        off_the_picture = box.meet(frame_of(example.sample.picture)).empty
        return example.box if off_the_picture else box


def _target_mask(label: Label | None, window: Box) -> Tensor:
    if not label:
        return torch.zeros(MASK_PX, MASK_PX)
    covered = label.region.seen_in(window).astype(np.float32)
    return torch.from_numpy(cv2.resize(covered, (MASK_PX, MASK_PX), interpolation=cv2.INTER_AREA))


def _defects_in(sample: Sample, window: Box) -> NDArray[np.bool_]:
    """Where a view of the window shows any label."""
    covered = np.zeros((window.height, window.width), np.float32)
    for label in sample.labels:
        covered += label.region.seen_in(window)
    return cv2.resize(covered, (VIEW_PX, VIEW_PX), interpolation=cv2.INTER_AREA) > 0
