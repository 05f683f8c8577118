"""Contextual attention, CA (Yu et al. 2018): GL as a coarse stage, then a stage that borrows known patches."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.inpainting.generator import Generator, Prediction, cosines, known_cells
from models.inpainting.global_local import GlobalLocal, decoder, dilated, encoder

_SHARPNESS = 10


def contextual_attention(features: Tensor, known: Tensor) -> Tensor:
    """Matches 3 × 3 patches at half the size, and rebuilds the map from overlapping 4 × 4 known patches."""
    small = functional.avg_pool2d(features, 2)
    patches = functional.unfold(small, 3, padding=1)
    weights = (_SHARPNESS * cosines(patches, patches, known_cells(known, small))).softmax(2)
    pasted = functional.unfold(features, 4, padding=1, stride=2) @ weights.mT
    return functional.fold(pasted, (features.shape[2], features.shape[3]), 4, padding=1, stride=2) / 4


class Contextual(Generator):
    multiple_px = 8

    def __init__(self, width: int) -> None:
        super().__init__()
        self.coarse = GlobalLocal(width)
        self.imagine, self.match = nn.Sequential(encoder(width), dilated(width)), encoder(width)
        self.decoder = decoder(8 * width, width)

    def forward(self, start: Tensor, known: Tensor, colour: Tensor) -> Prediction:
        coarse = self.coarse(start, known, colour).stages[0]
        drafted = torch.lerp(coarse, start, known)
        inputs = torch.cat([drafted, known], 1).contiguous(memory_format=torch.channels_last)
        joined = torch.cat([self.imagine(inputs), contextual_attention(self.match(inputs), known)], 1)
        return Prediction([coarse, drafted + self.decoder(joined)], {})
