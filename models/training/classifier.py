"""Trains the look to name and outline candidates, and to turn down the false ones."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from models.data.views import Views
from models.detection.classifier import ClassifierNet
from models.training.run import Stage, Task


class ClassifierTask(Task):
    def __init__(self, look: ClassifierNet, views: Views, stage: Stage) -> None:
        super().__init__()
        self.look, self._views, self._batch = look, views, stage.batch

    def forward(self, progress: float) -> dict[str, Tensor]:
        drawn = self._views.batch(self._batch, self.look.kind.weight.device)
        kinds, masks, _ = (output.float() for output in self.look(drawn.views, drawn.hints))
        found, real = masks.sigmoid(), drawn.kinds > 0
        entropy = functional.binary_cross_entropy_with_logits(masks, drawn.masks, reduction="none").mean((1, 2, 3))
        dice = 1 - (2 * (found * drawn.masks).sum((1, 2, 3)) + 1) / ((found + drawn.masks).sum((1, 2, 3)) + 1)
        outline = ((4 * entropy + 1.5 * dice) * real).sum() / real.sum().clamp(min=1)
        return {"kind": functional.cross_entropy(kinds, drawn.kinds, label_smoothing=0.02), "outline": outline}

    def preview(self) -> NDArray[np.uint8]:
        """Rows of views, their labels and the look's masks."""
        drawn = self._views.batch(12, self.look.kind.weight.device)
        masks = drawn.masks, self.look(drawn.views, drawn.hints)[1].sigmoid()
        rows = [
            (drawn.views + 1) * 0.7,
            *(functional.interpolate(mask, scale_factor=2).expand(-1, 3, -1, -1) for mask in masks),
        ]
        return (torch.cat(list(torch.cat(rows, 2)), 2).clamp(0, 1) * 255).byte().permute(1, 2, 0).cpu().numpy()
