"""Carries real fine grain into a hole from the wood around it, as much as the network's smooth fill lacks."""

from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional

from models.inpainting.normalisation import masked_mean

_CELL_PX = 4
_MOST_SHIFTS = 6
_SIDEWAYS_COST = 0.25  # wood further along the same grain lines is a better donor than wood beside them
_ALONG_PX = 25  # what stays the same for this far along the grain is a line
_MOST_GAIN = 1.3
_STRENGTH = 0.88  # of the missing contrast: the eye does not miss the rest, and it is all error


def add_grain(filled: Tensor, known: Tensor) -> Tensor:
    """For normalised square tiles whose side is a multiple of 4."""
    grey = filled.mean(1, True)
    # The detail is carried in grey, and coloured as this wood's own grain is.
    tint = masked_mean(filled * grey, known) / masked_mean(grey * grey, known).clamp(min=1e-6)
    blurs = [grey]
    for step in 1, 2, 4:
        blurs.append(_blur(_blur(blurs[-1], step, 2), step, 3))
    bands = torch.cat([fine - coarse for fine, coarse in pairwise(blurs)], 1)
    sums = functional.pad(bands, (0, 0, _ALONG_PX // 2 + 1, _ALONG_PX // 2), mode="replicate").cumsum(2)
    lines = (sums[:, :, _ALONG_PX:] - sums[:, :, :-_ALONG_PX]) / _ALONG_PX
    # The fill has drawn most of the lines that run through the hole, and none of the flecks, so each gets its own gain.
    parts, hole = torch.cat([bands - lines, lines.sum(1, True)], 1), 1 - known
    sizes = parts.abs()
    wanted, there = masked_mean(sizes, known), masked_mean(sizes, hole)

    # A few loud marks must not be copied at full strength.
    carried = _copied(parts.clamp_(-4 * wanted, 4 * wanted), _donors(functional.avg_pool2d(known, _CELL_PX)[:, 0] == 1))
    gain = ((wanted**2 - there**2).clamp(min=0).sqrt() / masked_mean(carried.abs(), hole).clamp(min=1e-6)).clamp(
        max=_MOST_GAIN
    )
    return torch.addcmul(filled, (gain * carried).sum(1, True) * hole, tint, value=_STRENGTH)


def _blur(picture: Tensor, step: int, axis: int) -> Tensor:
    padded = functional.pad(picture, (0, 0, step, step) if axis == 2 else (step, step, 0, 0), mode="replicate")
    side = picture.shape[axis]
    return torch.lerp(picture, padded.narrow(axis, 0, side).lerp(padded.narrow(axis, 2 * step, side), 0.5), 0.5)


def _copied(parts: Tensor, donors: Tensor) -> Tensor:
    """Each cell from its donor. A cell's row is copied whole, which is far faster than pixel by pixel."""
    count, channels, side_px, _ = parts.shape
    side = side_px // _CELL_PX
    first_rows = (donors // side * side_px + donors % side).view(count, 1, side, 1, side)
    planes = torch.arange(count * channels, device=parts.device).view(count, channels, 1, 1, 1) * side_px * side
    rows = first_rows + side * torch.arange(_CELL_PX, device=parts.device)[:, None] + planes
    return parts.reshape(-1, _CELL_PX).index_select(0, rows.flatten()).view(parts.shape)


def _donors(whole: Tensor) -> Tensor:
    """For each cell of (N, S, S), the flat index of a wholly known one. A few large shifts keep the grain coherent."""
    count, side = len(whole), whole.shape[-1]
    place = torch.arange(side, device=whole.device)
    apart = torch.minimum(place, side - place) / side
    preference = 1 - _SIDEWAYS_COST * (2 * apart).sqrt() - 0.1 * apart[:, None]
    donors, served = torch.arange(side * side, device=whole.device).expand(count, -1), whole.flatten(1)
    for _ in range(_MOST_SHIFTS):
        # The correlation of the served cells with the rest is their number less their autocorrelation.
        overlap = torch.fft.irfft2(torch.fft.rfft2(served.view(whole.shape).float()).abs().square(), (side, side))
        best = ((overlap[:, :1, :1] - overlap) * preference).flatten(1).argmax(1)[:, None, None]
        for sign in 1, -1:
            shifted = (
                (place[:, None] + sign * (best // side)) % side * side + (place + sign * (best % side)) % side
            ).flatten(1)
            taken = ~served & served.gather(1, shifted)
            donors, served = torch.where(taken, donors.gather(1, shifted), donors), served | taken
        if served.all():
            break
    return donors
