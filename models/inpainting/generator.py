"""What every inpainting network is, and the small layers that several share."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

_NEVER_MATCHED = -9  # far below any cosine


class Prediction(NamedTuple):
    """What a generator gives."""

    stages: list[Tensor]  # each stage's whole picture, (N, 3, S, S); the last is the answer
    intermediates: dict[str, Tensor]  # what the network's own loss terms read


class Generator(nn.Module):
    """Adds its correction to normalised tiles that have an initial fill in their holes (see `normalisation`).

    It takes those as `start` (N, 3, S, S), with `known` (N, 1, S, S), which is 0 in the hole, and the wood's mean
    `colour` (N, 3, 1, 1).
    """

    multiple_px: int  # of the side of a tile

    def forward(self, start: Tensor, known: Tensor, colour: Tensor) -> Prediction:
        raise NotImplementedError


def stacked(*maps: Tensor) -> Tensor:
    """Joined by channel, in the memory layout in which convolutions are fastest."""
    return torch.cat(maps, 1).contiguous(memory_format=torch.channels_last)


def down(inputs: int, outputs: int, bias: bool = True) -> nn.Conv2d:
    """A convolution that halves the side."""
    return nn.Conv2d(inputs, outputs, 4, 2, 1, bias=bias)


def up(inputs: int, outputs: int, bias: bool = True) -> nn.ConvTranspose2d:
    """A transposed convolution that doubles the side."""
    return nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=bias)


def same(inputs: int, outputs: int, dilation: int = 1, bias: bool = True) -> nn.Conv2d:
    """A 3 × 3 convolution that keeps the side."""
    return nn.Conv2d(inputs, outputs, 3, 1, dilation, dilation, bias=bias)


def leaky(features: Tensor) -> Tensor:
    return functional.leaky_relu(features, 0.2)


def activated(*layers: nn.Module) -> nn.Sequential:
    """The layers, with a leaky ReLU after each."""
    stack = nn.Sequential()
    for layer in layers:
        stack.extend([layer, nn.LeakyReLU(0.2)])
    return stack


def scaled_down(last: nn.Conv2d | nn.ConvTranspose2d) -> nn.Module:
    """Scales a last layer down, so that training starts close to the initial fill."""
    for parameter in last.parameters():
        parameter.data *= 0.05
    return last


def doubling(width: int, levels: int, most: int = 8) -> list[int]:
    """Each level's width: twice that of the level before, up to `most` times the first."""
    return [width * min(2**level, most) for level in range(levels)]


def unet_widths(width: int, levels: int) -> list[int]:
    """A U-Net of the papers' depth widens eightfold, and a shallow one for the line fourfold."""
    return doubling(width, levels, most=8 if levels > 5 else 4)


def known_cells(known: Tensor, like: Tensor) -> Tensor:
    """Which positions of a feature map are mostly known, as (N, H × W)."""
    return functional.adaptive_avg_pool2d(known, (like.shape[2], like.shape[3])).flatten(1) > 0.5


def cosines(queries: Tensor, keys: Tensor, known: Tensor) -> Tensor:
    """(N, H × W, H × W): each position of `queries` against each of `keys`. Keys not `known` get far below -1."""
    queries = functional.normalize(queries.flatten(2), dim=1)
    keys = functional.normalize(keys.flatten(2), dim=1)
    return (queries.mT @ keys).masked_fill(~known[:, None], _NEVER_MATCHED)
