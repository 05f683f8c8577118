"""The globally and locally consistent network, GL (Iizuka et al. 2017). Its two critics are in its recipe."""

import torch
from torch import Tensor, nn

from models.inpainting.generator import Generator, Prediction, activated, same, scaled_down, up


def encoder(width: int) -> nn.Sequential:
    """To a quarter of the size, at four times the width."""
    half, quarter = 2 * width, 4 * width
    layers = nn.Conv2d(4, width, 5, 1, 2), nn.Conv2d(width, half, 3, 2, 1), same(half, half)
    return _kept_alive(
        activated(*layers, nn.Conv2d(half, quarter, 3, 2, 1), same(quarter, quarter), same(quarter, quarter))
    )


def dilated(width: int) -> nn.Sequential:
    return _kept_alive(activated(*(same(4 * width, 4 * width, rate) for rate in (2, 4, 8, 16))))


def decoder(inputs: int, width: int) -> nn.Sequential:
    half, quarter = 2 * width, 4 * width
    layers = same(inputs, quarter), same(quarter, quarter), up(quarter, half), same(half, half), up(half, width)
    return nn.Sequential(
        _kept_alive(activated(*layers, same(width, width // 2))), scaled_down(same(width // 2, 3)), nn.Tanh()
    )


def _kept_alive(stack: nn.Sequential) -> nn.Sequential:
    """With no skips and no normalisation, torch's default weights let the signal fade out in so deep a stack."""
    for layer in list(stack)[::2]:
        nn.init.kaiming_normal_(layer.get_parameter("weight"), 0.2)
    return stack


class GlobalLocal(Generator):
    multiple_px = 4

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(encoder(width), dilated(width), decoder(4 * width, width))

    def forward(self, start: Tensor, known: Tensor, colour: Tensor) -> Prediction:
        return Prediction(
            [start + self.layers(torch.cat([start, known], 1).contiguous(memory_format=torch.channels_last))], {}
        )
