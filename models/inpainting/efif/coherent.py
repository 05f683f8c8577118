"""Coherent semantic attention."""

import torch
from torch import Tensor
from torch.nn import functional

from models.inpainting.generator import cosines


def coherent_attention(features: Tensor, known: Tensor) -> Tensor:
    """In raster order, each hole position blends its best known match with the result before it.

    The weights of the blend are found without gradients, and then applied to the features as one matrix.
    """
    vectors, batch = features.flatten(2).mT, torch.arange(len(features), device=features.device)
    with torch.no_grad():
        likeness, matches = cosines(features, features, known).max(2)
        mixes = torch.eye(known.shape[1], device=features.device).repeat(len(features), 1, 1)
        mix, previous = torch.zeros_like(mixes[:, 0]), torch.zeros_like(vectors[:, 0])
        holes_first = known.int().argsort(dim=1, stable=True)[:, : int((~known).sum(1).max())]
        for place in holes_first.T:
            adjacent = functional.cosine_similarity(vectors[batch, place], previous).clamp(min=0)
            carry = (adjacent / (adjacent + likeness[batch, place].clamp(min=1e-6)))[:, None]
            match = matches[batch, place]
            previous = carry * previous + (1 - carry) * vectors[batch, match]
            mix = (carry * mix).scatter_add_(1, match[:, None], 1 - carry)
            mixes[batch, place] = mix
    return torch.where(known[..., None], vectors, mixes @ vectors).mT.reshape(features.shape)
