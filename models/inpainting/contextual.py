"""Contextual attention, CA (Yu et al. 2018): GL as a coarse stage, then a stage that borrows known patches."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.inpainting.generator import Generator, Prediction, cosines, known_cells, stacked
from models.inpainting.global_local import GlobalLocal, decoder, dilated, encoder

_SHARPNESS = 10


def contextual_attention(features: Tensor, known: Tensor) -> Tensor:
    """Matches 3 × 3 patches at half the size, and rebuilds the map from overlapping 4 × 4 known patches."""
    small = functional.avg_pool2d(features, 2)
    patches = functional.unfold(small, 3, padding=1)
    likeness = cosines(patches, patches, known_cells(known, small))
    weights = (_SHARPNESS * likeness).softmax(2)
    pasted = functional.unfold(features, 4, padding=1, stride=2) @ weights.mT
    height, width = features.shape[2:]
    return functional.fold(pasted, (height, width), 4, padding=1, stride=2) / 4  # four patches cover each position


class Contextual(Generator):
    """Two stages. The second has a dilated branch and an attention branch. See `Generator` for shapes."""

    multiple_px = 8

    def __init__(self, width: int) -> None:
        super().__init__()
        self.coarse = GlobalLocal(width)
        self.imagine = nn.Sequential(encoder(width), dilated(width))
        self.match = encoder(width)
        self.decoder = decoder(8 * width, width)

    def forward(self, start: Tensor, known: Tensor, colour: Tensor) -> Prediction:
        coarse = self.coarse(start, known, colour).stages[0]
        drafted = torch.lerp(coarse, start, known)
        inputs = stacked(drafted, known)
        imagined = self.imagine(inputs)
        borrowed = contextual_attention(self.match(inputs), known)
        joined = torch.cat([imagined, borrowed], 1)
        return Prediction([coarse, drafted + self.decoder(joined)], {})
