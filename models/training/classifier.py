"""Trains the classifier to name and outline candidates, and to turn down the false ones."""

from typing import cast

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from models.data.views import Batch, Views
from models.detection.classifier import ClassifierNet
from models.detection.network import CLASSIFIER_KEY
from models.training.run import Stage, Task, contact_sheet

_MASK_ENTROPY_WEIGHT = 4
_MASK_DICE_WEIGHT = 1.5
_PREVIEWS = 12


class ClassifierTask(Task):
    """Cross-entropy on each candidate's class, and cross-entropy and Dice on the masks of the true ones."""

    def __init__(self, network: ClassifierNet, views: Views, stage: Stage) -> None:
        super().__init__()
        self.add_module(CLASSIFIER_KEY, network)
        self._views = views
        self._batch = stage.batch

    @property
    def network(self) -> ClassifierNet:
        return cast(ClassifierNet, self.get_submodule(CLASSIFIER_KEY))

    def forward(self, progress: float) -> dict[str, Tensor]:
        batch = self._views.batch(self._batch, self.device)
        self.last_batch_size = len(batch.views)
        class_logits, mask_logits, _ = self.network(batch.views, batch.geometry)
        return {
            "kind": functional.cross_entropy(class_logits.float(), batch.kinds, label_smoothing=0.02),
            "outline": _mask_loss(mask_logits.float(), batch),
        }

    def preview(self) -> NDArray[np.uint8]:
        """Rows of views, their labels and the classifier's masks."""
        batch = self._views.batch(_PREVIEWS, self.device)
        _, mask_logits, _ = self.network(batch.views, batch.geometry)
        rows = [(batch.views + 1) * 0.7]  # plain wood shows as light grey
        for masks in batch.masks, mask_logits.sigmoid():
            rows.append(functional.interpolate(masks, scale_factor=2).expand(-1, 3, -1, -1))
        return contact_sheet(rows)


def _mask_loss(logits: Tensor, batch: Batch) -> Tensor:
    """The mean over the candidates that lie on a label."""
    each_mask = (1, 2, 3)
    found = logits.sigmoid()
    entropy = functional.binary_cross_entropy_with_logits(logits, batch.masks, reduction="none").mean(each_mask)
    shared = (found * batch.masks).sum(each_mask)
    total = (found + batch.masks).sum(each_mask)
    dice = 1 - (2 * shared + 1) / (total + 1)
    losses = _MASK_ENTROPY_WEIGHT * entropy + _MASK_DICE_WEIGHT * dice
    is_defect = batch.kinds > 0
    return (losses * is_defect).sum() / is_defect.sum().clamp(min=1)
