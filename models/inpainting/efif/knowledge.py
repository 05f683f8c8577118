"""The knowledge base, and which of its sentences the wood around a hole calls up."""

import re
import zlib
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from configs import Table
from models.inpainting.normalisation import masked_mean

Measure = Literal["tone", "redness", "fineness", "straightness", "lean"]
WORDS = 512  # words are hashed to this many, so that an edited file needs no vocabulary


class Fact(Table):
    """A sentence about wood, which applies to a tile whose `measure` lies `between` two values."""

    measure: Measure
    between: tuple[float, float]
    says: str = Field(pattern=r"\w")

    def words(self) -> Tensor:
        """(words,) indices for an embedding."""
        words = re.findall(r"\w+", self.says.lower())
        return torch.tensor([1 + zlib.crc32(word.encode()) % (WORDS - 1) for word in words])


class Knowledge(Table):
    """A knowledge base, as a file under `configs/knowledge` holds it."""

    facts: list[Fact] = Field(min_length=1)


def retrieve(facts: list[Fact], normalised: Tensor, known: Tensor, colour: Tensor) -> Tensor:
    """(N, facts): whether each fact holds for each tile. The tensors are those that a `Generator` takes."""
    measured = _measure(normalised, known, colour)
    holds = []
    for fact in facts:
        low, high = fact.between
        values = measured[fact.measure]
        holds.append((values >= low) & (values < high))
    return torch.stack(holds, 1)


def _measure(normalised: Tensor, known: Tensor, colour: Tensor) -> dict[Measure, Tensor]:
    grey = normalised.mean(1, keepdim=True)

    def change(rows: int, columns: int) -> Tensor:
        """The mean difference between known pixels that lie so far apart."""
        shifted = grey.roll((rows, columns), (2, 3))
        both_known = known * known.roll((rows, columns), (2, 3))
        return masked_mean((grey - shifted).abs(), both_known).flatten() + 1e-6

    red, _, blue = colour.flatten(1).T
    return {
        "tone": colour.mean((1, 2, 3)),
        "redness": (red - blue) / (red + blue + 1e-6),
        "fineness": change(0, 2) / change(0, 12),
        "straightness": 1 - change(8, 0) / change(0, 8),
        "lean": (change(8, -2) / change(8, 2)).log(),
    }
