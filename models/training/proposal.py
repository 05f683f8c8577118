"""Trains the scan to miss nothing. The look throws out what it calls in error."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from models.data.crops import Crops
from models.data.dataset import Dataset
from models.detection.proposal import CELL_PX, FAMILIES, ProposalNet
from models.training.run import Stage, Task

_LONG = 2.0  # a kind is long if most of its labels are this many times as long as they are wide


class ProposalStage(Stage):
    emphasis: dict[str, float] = {}  # how much a miss of each kind costs, where not 1


def families(data: Dataset, known: list[int]) -> list[int]:
    """For each class, the scan map that finds it. The first classes keep the `known` ones."""
    stretches: list[list[float]] = [[] for _ in data.classes]
    for sample in data.samples:
        for label in sample.labels:
            stretches[label.kind].append(label.region.box.height / label.region.box.width)
    found = [FAMILIES.index("long" if kind and np.median(kind) > _LONG else "round") for kind in stretches]
    return known + found[len(known) :]


class ProposalTask(Task):
    def __init__(
        self, scan: ProposalNet, data: Dataset, families: list[int], stage: ProposalStage, rng: np.random.Generator
    ) -> None:
        super().__init__()
        self.scan, self._crops, self._batch = scan, Crops(data, rng), stage.batch
        # Each class's weight in its own family's map, and 0 in the other.
        emphasis = torch.tensor([0.0] + [stage.emphasis.get(name, 1) for name in data.classes[1:]])
        self._weights = functional.one_hot(torch.tensor(families), len(FAMILIES)) * emphasis[:, None]

    def forward(self, progress: float) -> dict[str, Tensor]:
        device = self.scan.head.weight.device
        pictures, masks = self._crops.batch(self._batch, device)
        weighted = functional.embedding(masks.int(), self._weights.to(device)).permute(0, 3, 1, 2)
        weight = functional.max_pool2d(weighted, CELL_PX)
        # A hairline crack fills little of any cell, and must still light it.
        target = (2.5 * functional.avg_pool2d(weighted, CELL_PX) / weight.clamp(min=1e-3)).clamp(max=1)
        logits = self.scan(pictures).float()
        entropy = functional.binary_cross_entropy_with_logits(logits, target, pos_weight=2 * weight)
        found = logits.sigmoid()
        dice = 1 - (2 * (found * target).sum((2, 3)) + 4) / ((found + target).sum((2, 3)) + 4)
        return {"entropy": 8 * entropy, "dice": dice.mean()}
