"""Coherent semantic attention."""

import torch
from torch import Tensor
from torch.nn import functional

from models.inpainting.generator import cosines


def coherent_attention(features: Tensor, known: Tensor) -> Tensor:
    """In raster order, each hole position blends its best known match with the result before it.

    `features` is (N, C, H, W) and `known` is (N, H × W). The weights of the blend are found without gradients, and
    then applied to the features as one matrix.
    """
    vectors = features.flatten(2).mT
    blended = _blend_weights(features, known) @ vectors
    return torch.where(known[..., None], vectors, blended).mT.reshape(features.shape)


@torch.no_grad()
def _blend_weights(features: Tensor, known: Tensor) -> Tensor:
    """(N, H × W, H × W): how much of each position goes into each."""
    count, positions = known.shape
    vectors = features.flatten(2).mT
    tile = torch.arange(count, device=features.device)
    likeness, matches = cosines(features, features, known).max(2)
    most_holes = int((~known).sum(1).max())
    holes_first = known.int().argsort(dim=1, stable=True)[:, :most_holes]

    weights = torch.eye(positions, device=features.device).repeat(count, 1, 1)
    previous = torch.zeros_like(vectors[:, 0])
    previous_weights = torch.zeros_like(weights[:, 0])
    for place in holes_first.T:
        like_previous = functional.cosine_similarity(vectors[tile, place], previous).clamp(min=0)
        like_match = likeness[tile, place].clamp(min=1e-6)
        carry = (like_previous / (like_previous + like_match))[:, None]
        match = matches[tile, place]
        previous = carry * previous + (1 - carry) * vectors[tile, match]
        previous_weights = (carry * previous_weights).scatter_add_(1, match[:, None], 1 - carry)
        weights[tile, place] = previous_weights
    return weights
