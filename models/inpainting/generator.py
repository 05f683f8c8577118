"""What every inpainting network is, and the small layers that several share."""

from typing import NamedTuple

from torch import Tensor, nn
from torch.nn import functional


class Prediction(NamedTuple):
    stages: list[Tensor]  # each stage's whole picture; the last is the answer
    inner: dict[str, Tensor]  # what the network's own loss terms read


class Generator(nn.Module):
    """Takes normalised pictures with a first fill in their holes (see `framing`), and adds its correction to them."""

    multiple_px: int  # of the side of a tile

    def forward(self, start: Tensor, known: Tensor, colour: Tensor) -> Prediction:
        raise NotImplementedError


def down(inputs: int, outputs: int, bias: bool = True) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 4, 2, 1, bias=bias)


def up(inputs: int, outputs: int, bias: bool = True) -> nn.ConvTranspose2d:
    return nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=bias)


def same(inputs: int, outputs: int, dilation: int = 1, bias: bool = True) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, 1, dilation, dilation, bias=bias)


def leaky(features: Tensor) -> Tensor:
    return functional.leaky_relu(features, 0.2)


def activated(*layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(*(part for layer in layers for part in (layer, nn.LeakyReLU(0.2))))


def scaled_down(last: nn.Conv2d | nn.ConvTranspose2d) -> nn.Module:
    """Scales a last layer down, so that training starts close to the first fill."""
    for parameter in last.parameters():
        parameter.data *= 0.05
    return last


def doubling(width: int, levels: int, most: int = 8) -> list[int]:
    return [width * min(2**level, most) for level in range(levels)]


def known_cells(known: Tensor, like: Tensor) -> Tensor:
    """Which positions of a feature map are mostly known, as (N, H × W)."""
    return functional.adaptive_avg_pool2d(known, (like.shape[2], like.shape[3])).flatten(1) > 0.5


def cosines(queries: Tensor, keys: Tensor, known: Tensor) -> Tensor:
    """(N, H × W, H × W): each position of `queries` against each of `keys`. Keys not `known` get far below -1."""
    queries, keys = (functional.normalize(features.flatten(2), dim=1) for features in (queries, keys))
    return (queries.mT @ keys).masked_fill(~known[:, None], -9)
