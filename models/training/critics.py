"""The papers' critics, and the three games that they play with a generator."""

from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional

from configs import Table, UserError
from models.inpainting.generator import activated, doubling, down, same
from models.training.losses import ForwardPass

_GRADIENT_PENALTY = 10
_VGG_LEVEL = 2  # whose features a critic may see
_VGG_WIDTH = 256  # of that level


class CriticRecipe(Table):
    """One of a recipe's `critics`: what it sees, its adversarial loss, and that loss's weight."""

    # two-column: the known area and the hole apart. global-local: the whole picture, and the hole.
    sees: Literal["patches", "features", "two-column", "global-local"]
    game: Literal["logarithmic", "wasserstein", "relativistic"]
    weight: float
    stage: int = -1  # of the generator
    penalty_in_hole: bool = False


class Critic(nn.Module):
    """A discriminator. From (N, C, S, S) and the hole (N, 1, S, S) to (N, K) scores: one for each patch, or one."""

    def __init__(self, recipe: CriticRecipe, width: int) -> None:
        super().__init__()
        self.recipe = recipe
        widths = [_VGG_WIDTH, 4 * width] if recipe.sees == "features" else [3, *doubling(width, 4)]
        count = 1 if recipe.sees in ("patches", "features") else 2
        self.columns = nn.ModuleList()
        for _ in range(count):
            layers = [down(inputs, outputs) for inputs, outputs in pairwise(widths)]
            self.columns.append(activated(*layers))
        self.verdict = same(count * widths[-1], 1)

    def forward(self, seen: Tensor, hole: Tensor) -> Tensor:
        if len(self.columns) == 1:
            return torch.flatten(self.verdict(self.columns[0](seen)), 1)
        context = seen * (1 - hole) if self.recipe.sees == "two-column" else seen
        joined = torch.cat([self.columns[0](context), self.columns[1](seen * hole)], 1)
        return torch.mean(self.verdict(joined), (2, 3))

    def play(self, result: ForwardPass) -> tuple[Tensor, Tensor]:
        """The generator's loss and the critic's. Each reaches only its own side's weights."""
        made, true = self._inputs(result)
        frozen = {name: weight.detach() for name, weight in self.named_parameters()}
        fooled = functional_call(self, frozen, (made, result.hole))
        fake = self(made.detach(), result.hole)
        real = self(true, result.hole)
        match self.recipe.game:
            case "logarithmic":
                generator_loss = functional.softplus(-fooled).mean()
                critic_loss = (functional.softplus(fake) + functional.softplus(-real)).mean()
            case "wasserstein":
                generator_loss = -fooled.mean()
                penalty = self._gradient_penalty(made.detach(), true, result.hole)
                critic_loss = (fake - real).mean() + _GRADIENT_PENALTY * penalty
            case "relativistic":
                generator_loss = _relativistic_loss(fooled, real.detach())
                critic_loss = _relativistic_loss(real, fake)
        return generator_loss, critic_loss

    def _inputs(self, result: ForwardPass) -> tuple[Tensor, Tensor]:
        """What it sees of the fill, and of the truth."""
        if self.recipe.sees == "features":
            return result.features[_VGG_LEVEL]
        stages = len(result.prediction.stages)
        if not -stages <= self.recipe.stage < stages:
            raise UserError(f"the recipe's critic is for stage {self.recipe.stage}, but its network has {stages}")
        return result.filled(self.recipe.stage), result.truth

    def _gradient_penalty(self, made: Tensor, true: Tensor, hole: Tensor) -> Tensor:
        """WGAN-GP: between a fill and its truth, the critic's slope should be 1."""
        shares = torch.rand_like(made[:, :1, :1, :1])
        between = torch.lerp(made, true, shares).requires_grad_()
        score = self(between, hole).mean(1).sum()
        (slope,) = torch.autograd.grad(score, between, create_graph=True)
        if self.recipe.penalty_in_hole:
            slope = slope * hole
        norms = (slope.square().sum((1, 2, 3)) + 1e-12).sqrt()
        return (norms - 1).square().mean()


def _relativistic_loss(winner: Tensor, loser: Tensor) -> Tensor:
    """Relativistic least squares: each side should lie 1 beyond the other's mean."""
    return (winner - loser.mean() - 1).square().mean() + (loser - winner.mean() + 1).square().mean()
