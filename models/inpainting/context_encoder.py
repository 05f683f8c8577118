"""The context encoder, CE (Pathak et al. 2016): no skips, and a channel-wise fully connected bottleneck."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.inpainting.generator import Generator, Prediction, activated, doubling, down, leaky, scaled_down, up

_LEVELS = 5
_GRID = 8  # the bottleneck's side, whatever the tile's


class ContextEncoder(Generator):
    """An encoder and a decoder, joined by a (64, 64) matrix for each channel. See `Generator` for shapes."""

    multiple_px = 2**_LEVELS

    def __init__(self, width: int) -> None:
        super().__init__()
        widths = [width, *doubling(width, _LEVELS - 1)]
        self.encoder = activated(*(down(a, b) for a, b in pairwise([4, *widths])))
        self.across = nn.Parameter(torch.eye(_GRID**2).repeat(widths[-1], 1, 1))
        rising = activated(nn.Conv2d(widths[-1], widths[-1], 1), *(up(a, b) for a, b in pairwise(widths[::-1])))
        self.decoder = nn.Sequential(rising, scaled_down(up(width, 3)), nn.Tanh())

    def forward(self, start: Tensor, known: Tensor, colour: Tensor) -> Prediction:
        features = self.encoder(torch.cat([start, known], 1))
        grid = functional.interpolate(features, (_GRID, _GRID), mode="bilinear")
        mixed = torch.einsum("nci,cij->ncj", grid.flatten(2), self.across).reshape(grid.shape)
        bottleneck = functional.interpolate(leaky(mixed), features.shape[2:], mode="bilinear")
        return Prediction([start + self.decoder(bottleneck)], {})
