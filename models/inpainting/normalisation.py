"""Every tile is put in one pose and contrast before a model sees it, which a short training run cannot learn."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from models.inpainting.interpolation import directional_interpolation

InitialFill = Literal["rough", "blank"]  # what a network finds in the hole


@dataclass(frozen=True)
class TileNormalisation:
    """The pose, colour and contrast of a batch of square tiles, measured on their known pixels alone."""

    sideways: Tensor  # (N, 1, 1, 1): the grain runs across
    colour: Tensor  # (N, 3, 1, 1)
    spread: Tensor  # (N, 1, 1, 1)

    @classmethod
    def of(cls, pictures: Tensor, known: Tensor) -> "TileNormalisation":
        """`pictures` run from 0 to 1."""
        colour = masked_mean(pictures, known)
        centred = (pictures - colour) * known
        spread = 2 * masked_mean(centred.square(), known).mean(1, True).sqrt() + 0.01
        grey, whole = functional.avg_pool2d(centred.sum(1, True), 2), (functional.avg_pool2d(known, 2) == 1).float()
        down, across = (
            masked_mean((g[..., 2:, :] - g[..., :-2, :]).abs(), w[..., 2:, :] * w[..., :-2, :])
            for g, w in ((grey, whole), (grey.mT, whole.mT))
        )
        return cls(down > across, colour, spread)

    def transpose(self, tiles: Tensor) -> Tensor:
        """Makes the grain run down. Turning twice undoes it."""
        return torch.where(self.sideways, tiles.mT, tiles).contiguous() if self.sideways.any() else tiles

    def normalise(self, pictures: Tensor) -> Tensor:
        return self.transpose((pictures - self.colour) / self.spread)

    def restore(self, normalised: Tensor) -> Tensor:
        return torch.addcmul(self.colour, self.transpose(normalised), self.spread)


def masked_mean(values: Tensor, weights: Tensor) -> Tensor:
    """For each channel of each picture."""
    return (values * weights).sum((2, 3), True) / weights.sum((2, 3), True).clamp(min=1e-6)


def initial_fill(normalised: Tensor, known: Tensor, start: InitialFill) -> Tensor:
    return directional_interpolation(normalised, known) if start == "rough" else normalised * known
