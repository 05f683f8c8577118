"""The classifier's features of real defects and of a mill's good wood. `veneer adapt` fills in the good wood."""

import torch
from pydantic import NonNegativeInt
from torch import Tensor, nn
from torch.nn import functional

from configs import Table
from models.detection.classifier import FEATURES

_NEIGHBOURS = 3


class ExemplarSettings(Table):
    """How many exemplars of each sort a bank holds, and how far its good wood reaches."""

    defects: NonNegativeInt = 0
    good_wood: NonNegativeInt = 0
    reach: float = 0  # a candidate is good wood if it is nearer to that than this share of its distance from defects


class ExemplarBank(nn.Module):
    """A nearest-neighbour veto on candidates. `defects` and `good_wood` are (N, FEATURES) unit vectors."""

    defects: Tensor
    good_wood: Tensor

    def __init__(self, settings: ExemplarSettings) -> None:
        super().__init__()
        self.settings = settings
        self.register_buffer("defects", torch.zeros(settings.defects, FEATURES))
        self.register_buffer("good_wood", torch.zeros(settings.good_wood, FEATURES))

    @classmethod
    def of(cls, defects: Tensor, good_wood: Tensor, reach: float) -> "ExemplarBank":
        """From (N, FEATURES) features of any length."""
        bank = cls(ExemplarSettings(defects=len(defects), good_wood=len(good_wood), reach=reach))
        bank.defects = functional.normalize(defects)
        bank.good_wood = functional.normalize(good_wood)
        return bank

    def like_good_wood(self, features: Tensor) -> Tensor:
        """(N, FEATURES) to (N,) booleans. A bank with too few exemplars vetoes nothing."""
        if min(len(self.defects), len(self.good_wood)) <= _NEIGHBOURS:
            return torch.zeros(len(features), dtype=torch.bool)
        return distance(features, self.good_wood) < self.settings.reach * distance(features, self.defects)


def distance(features: Tensor, remembered: Tensor, skip: int = 0) -> Tensor:
    """The mean cosine distance to the nearest few, after the `skip` nearest."""
    likeness = functional.normalize(features) @ functional.normalize(remembered).T
    nearest = likeness.topk(min(skip + _NEIGHBOURS, len(remembered))).values
    return 1 - nearest[:, skip:].mean(1)
