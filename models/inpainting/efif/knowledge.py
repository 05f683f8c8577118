"""The knowledge base, and which of its sentences the wood around a hole calls up."""

import re
import zlib
from typing import Literal, get_args

import torch
from pydantic import Field
from torch import Tensor

from configs import Table
from models.inpainting.normalisation import masked_mean

Measure = Literal["tone", "redness", "fineness", "straightness", "lean"]
WORDS = 512  # words are hashed to this many, so that an edited file needs no vocabulary


class Fact(Table):
    measure: Measure
    between: tuple[float, float]
    says: str = Field(pattern=r"\w")

    def words(self) -> Tensor:
        return torch.tensor(
            [1 + zlib.crc32(word.encode()) % (WORDS - 1) for word in re.findall(r"\w+", self.says.lower())]
        )


class Knowledge(Table):
    facts: list[Fact] = Field(min_length=1)


def retrieve(facts: list[Fact], normalised: Tensor, known: Tensor, colour: Tensor) -> Tensor:
    """(N, facts): whether each fact holds for each tile."""
    grey = normalised.mean(1, True)

    def change(rows: int, columns: int) -> Tensor:
        there, seen = (part.roll((rows, columns), (2, 3)) for part in (grey, known))
        return masked_mean((grey - there).abs(), known * seen).flatten() + 1e-6

    red, _, blue = colour.flatten(1).T
    values = (
        colour.mean((1, 2, 3)),
        (red - blue) / (red + blue + 1e-6),
        change(0, 2) / change(0, 12),
        1 - change(8, 0) / change(0, 8),
        (change(8, -2) / change(8, 2)).log(),
    )
    measured = dict(zip(get_args(Measure), values, strict=True))
    return torch.stack([(measured[f.measure] >= f.between[0]) & (measured[f.measure] < f.between[1]) for f in facts], 1)
