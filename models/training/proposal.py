"""Trains the proposal network to miss nothing. The classifier throws out what it proposes in error."""

from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from models.data.crops import Crops
from models.data.dataset import Dataset
from models.detection.network import PROPOSAL_KEY
from models.detection.proposal import CELL_PX, FAMILIES, ProposalNet
from models.training.run import Stage, Task

_LONG = 2.0  # a kind is long if most of its labels are this many times as long as they are wide
_COVER_GAIN = 2.5  # a hairline crack fills little of any cell, and must still light it
_MISS_WEIGHT = 2
_ENTROPY_WEIGHT = 8
_DICE_SMOOTHING = 4  # cells


class ProposalStage(Stage):
    """The proposal network's part of a recipe."""

    emphasis: dict[str, float] = {}  # how much a miss of each kind costs, where not 1


def class_families(data: Dataset) -> list[int]:
    """For each class, the proposal map that should find it, by the shape of its labels."""
    stretches_by_class: list[list[float]] = [[] for _ in data.classes]
    for sample in data.samples:
        for label in sample.labels:
            stretches_by_class[label.kind].append(label.region.box.height / label.region.box.width)
    families = []
    for stretches in stretches_by_class:
        is_long = stretches and np.median(stretches) > _LONG
        families.append(FAMILIES.index("long" if is_long else "round"))
    return families


class ProposalTask(Task):
    """Weighted cross-entropy and Dice on each family's map, over random crops."""

    def __init__(
        self, network: ProposalNet, data: Dataset, families: list[int], stage: ProposalStage, rng: np.random.Generator
    ) -> None:
        super().__init__()
        self.add_module(PROPOSAL_KEY, network)
        self._crops = Crops(data, rng)
        self._batch = stage.batch
        # (classes, families): each class's weight in its own family's map, and 0 in the other.
        emphasis = torch.tensor([0.0] + [stage.emphasis.get(name, 1) for name in data.classes[1:]])
        self._weights = functional.one_hot(torch.tensor(families), len(FAMILIES)) * emphasis[:, None]

    @property
    def network(self) -> ProposalNet:
        return cast(ProposalNet, self.get_submodule(PROPOSAL_KEY))

    def forward(self, progress: float) -> dict[str, Tensor]:
        pictures, masks = self._crops.batch(self._batch, self.device)
        self.last_batch_size = len(pictures)
        target, weight = self._targets(masks)
        logits = self.network(pictures).float()
        entropy = functional.binary_cross_entropy_with_logits(logits, target, pos_weight=_MISS_WEIGHT * weight)
        found = logits.sigmoid()
        shared = (found * target).sum((2, 3))
        total = (found + target).sum((2, 3))
        dice = 1 - (2 * shared + _DICE_SMOOTHING) / (total + _DICE_SMOOTHING)
        return {"entropy": _ENTROPY_WEIGHT * entropy, "dice": dice.mean()}

    def _targets(self, masks: Tensor) -> tuple[Tensor, Tensor]:
        """From (N, H, W) classes to each cell's target and weight, both (N, families, H / 4, W / 4)."""
        by_pixel = functional.embedding(masks.int(), self._weights.to(masks.device)).permute(0, 3, 1, 2)
        weight = functional.max_pool2d(by_pixel, CELL_PX)
        target = _COVER_GAIN * functional.avg_pool2d(by_pixel, CELL_PX) / weight.clamp(min=1e-3)
        return target.clamp(max=1), weight
