"""The papers' critics, and the three games that they play with a generator."""

from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional

from configs import Table
from models.inpainting.generator import activated, doubling, down, same
from models.training.losses import ForwardPass

_PENALTY = 10


class CriticRecipe(Table):
    # two-column: the known area and the hole apart. global-local: the whole picture, and the hole.
    sees: Literal["patches", "features", "two-column", "global-local"]
    game: Literal["logarithmic", "wasserstein", "relativistic"]
    weight: float
    stage: int = -1  # of the generator
    penalty_in_hole: bool = False


class Critic(nn.Module):
    def __init__(self, recipe: CriticRecipe, width: int) -> None:
        super().__init__()
        self.recipe = recipe
        widths = [256, 4 * width] if recipe.sees == "features" else [3, *doubling(width, 4)]
        count = 1 if recipe.sees in ("patches", "features") else 2
        self.columns = nn.ModuleList(activated(*(down(a, b) for a, b in pairwise(widths))) for _ in range(count))
        self.verdict = same(count * widths[-1], 1)

    def forward(self, seen: Tensor, hole: Tensor) -> Tensor:
        if len(self.columns) == 1:
            return torch.flatten(self.verdict(self.columns[0](seen)), 1)
        views = seen * (1 - hole) if self.recipe.sees == "two-column" else seen, seen * hole
        joined = torch.cat([column(view) for column, view in zip(self.columns, views, strict=True)], 1)
        return torch.mean(self.verdict(joined), (2, 3))

    def play(self, result: ForwardPass) -> tuple[Tensor, Tensor]:
        """The generator's loss and the critic's. Each reaches only its own side's weights."""
        pixels = result.filled(self.recipe.stage), result.truth
        made, true = result.features[2] if self.recipe.sees == "features" else pixels
        frozen = {name: weight.detach() for name, weight in self.named_parameters()}
        fooled = functional_call(self, frozen, (made, result.hole))
        fake, real = self(made.detach(), result.hole), self(true, result.hole)
        match self.recipe.game:
            case "logarithmic":
                return functional.softplus(-fooled).mean(), (
                    functional.softplus(fake) + functional.softplus(-real)
                ).mean()
            case "wasserstein":
                return -fooled.mean(), (fake - real).mean() + _PENALTY * self._steepness(
                    made.detach(), true, result.hole
                )
            case "relativistic":
                return _ahead(fooled, real.detach()), _ahead(real, fake)

    def _steepness(self, made: Tensor, true: Tensor, hole: Tensor) -> Tensor:
        between = torch.lerp(made, true, torch.rand_like(made[:, :1, :1, :1])).requires_grad_()
        (slope,) = torch.autograd.grad(self(between, hole).mean(1).sum(), between, create_graph=True)
        slope = slope * hole if self.recipe.penalty_in_hole else slope
        return ((slope.square().sum((1, 2, 3)) + 1e-12).sqrt() - 1).square().mean()


def _ahead(winner: Tensor, loser: Tensor) -> Tensor:
    """Relativistic least squares: each side should lie 1 beyond the other's mean."""
    return (winner - loser.mean() - 1).square().mean() + (loser - winner.mean() + 1).square().mean()
