"""Every tile is put in one pose and contrast before a model sees it, which a short training run cannot learn."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from models.inpainting.interpolation import directional_interpolation

# What a network finds in the hole, as manifests and recipes name it.
InitialFill = Literal["rough", "blank"]
INTERPOLATED: InitialFill = "rough"  # by directional interpolation; also the name of that fill as a model


@dataclass(frozen=True)
class TileNormalisation:
    """The pose, colour and contrast of a batch of square tiles, measured on their known pixels alone."""

    sideways: Tensor  # (N, 1, 1, 1): the grain runs across
    colour: Tensor  # (N, 3, 1, 1)
    spread: Tensor  # (N, 1, 1, 1)

    @classmethod
    def of(cls, pictures: Tensor, known: Tensor) -> "TileNormalisation":
        """`pictures` is (N, 3, S, S) from 0 to 1, and `known` is (N, 1, S, S)."""
        colour = masked_mean(pictures, known)
        centred = (pictures - colour) * known
        variance = masked_mean(centred.square(), known).mean(1, keepdim=True)
        spread = 2 * variance.sqrt() + 0.01

        grey = functional.avg_pool2d(centred.sum(1, keepdim=True), 2)
        wholly_known = (functional.avg_pool2d(known, 2) == 1).float()
        change_down = _change_down(grey, wholly_known)
        change_across = _change_down(grey.mT, wholly_known.mT)
        return cls(change_down > change_across, colour, spread)

    def transpose(self, tiles: Tensor) -> Tensor:
        """Makes the grain run down. Doing it twice undoes it."""
        if not self.sideways.any():
            return tiles
        return torch.where(self.sideways, tiles.mT, tiles).contiguous()

    def normalise(self, pictures: Tensor) -> Tensor:
        """To zero mean and a set contrast, with the grain running down."""
        return self.transpose((pictures - self.colour) / self.spread)

    def restore(self, normalised: Tensor) -> Tensor:
        """The reverse of `normalise`."""
        return torch.addcmul(self.colour, self.transpose(normalised), self.spread)


def _change_down(grey: Tensor, known: Tensor) -> Tensor:
    """The mean difference between known pixels two rows apart, which is small along the grain."""
    differences = (grey[..., 2:, :] - grey[..., :-2, :]).abs()
    both_known = known[..., 2:, :] * known[..., :-2, :]
    return masked_mean(differences, both_known)


def masked_mean(values: Tensor, weights: Tensor) -> Tensor:
    """(N, C, H, W) values under (N, 1, H, W) weights, to (N, C, 1, 1)."""
    total = (values * weights).sum((2, 3), keepdim=True)
    return total / weights.sum((2, 3), keepdim=True).clamp(min=1e-6)


def initial_fill(normalised: Tensor, known: Tensor, start: InitialFill) -> Tensor:
    """The tiles as a network is given them. A blank hole has the wood's mean colour."""
    if start == INTERPOLATED:
        return directional_interpolation(normalised, known)
    return normalised * known
