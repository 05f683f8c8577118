"""Carries real fine grain into a hole from the wood around it, as much as the network's smooth fill lacks."""

from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional

from models.inpainting.framing import masked_mean

_CELL_PX = 4
_SHIFTS = 4
_SIDEWAYS_COST = 0.25  # wood further along the same grain lines is a better donor than wood beside them
_ALONG_PX = 25  # what stays the same for this far along the grain, the fill has already drawn
_MOST_GAIN = 1.3
_STRENGTH = 0.9  # of the missing contrast: the eye does not miss the last tenth, and it is all error


def add_grain(filled: Tensor, known: Tensor) -> Tensor:
    """For framed square tiles whose side is a multiple of 4."""
    grey = filled.mean(1, True)
    # The detail is carried in grey, and coloured as this wood's own grain is.
    tint = masked_mean(filled * grey, known) / masked_mean(grey * grey, known).clamp(min=1e-6)
    blurs = [grey]
    for step in 1, 2, 4:
        blurs.append(_blur(_blur(blurs[-1], step, 2), step, 3))
    bands = torch.cat([fine - coarse for fine, coarse in pairwise(blurs)], 1)
    sums = functional.pad(bands, (0, 0, _ALONG_PX // 2 + 1, _ALONG_PX // 2), mode="replicate").cumsum(2)
    loose = bands - (sums[:, :, _ALONG_PX:] - sums[:, :, :-_ALONG_PX]) / _ALONG_PX

    # A few loud marks must neither set the contrast nor be copied at full strength.
    limit = 4 * masked_mean(loose.abs(), known)
    cells = functional.pixel_unshuffle(loose.clamp(-limit, limit), _CELL_PX)
    donors = _donors(functional.avg_pool2d(known, _CELL_PX)[:, 0] == 1)
    carried = functional.pixel_shuffle(
        cells.flatten(2).gather(2, donors[:, None].expand(-1, cells.shape[1], -1)).view(cells.shape), _CELL_PX
    )

    hole = 1 - known
    wanted, there, offered = (
        masked_mean(part.abs(), where) ** 2 for part, where in ((bands, known), (bands, hole), (carried, hole))
    )
    gain = ((wanted - there).clamp(min=0) / offered.clamp(min=1e-12)).sqrt().clamp(max=_MOST_GAIN)
    return filled + (gain * carried).sum(1, True) * hole * (_STRENGTH * tint)


def _blur(picture: Tensor, step: int, axis: int) -> Tensor:
    padded = functional.pad(picture, (0, 0, step, step) if axis == 2 else (step, step, 0, 0), mode="replicate")
    side = picture.shape[axis]
    return torch.lerp(picture, padded.narrow(axis, 0, side).lerp(padded.narrow(axis, 2 * step, side), 0.5), 0.5)


def _donors(whole: Tensor) -> Tensor:
    """For each cell of (N, S, S), the flat index of a wholly known one. A few large shifts keep the grain coherent."""
    count, side = len(whole), whole.shape[-1]
    place = torch.arange(side, device=whole.device)
    apart = torch.minimum(place, side - place) / side
    preference = 1 - _SIDEWAYS_COST * (2 * apart).sqrt() - 0.1 * apart[:, None]
    spectrum, known = torch.fft.rfft2(whole.float()), whole.flatten(1)
    donors, waiting = torch.arange(side * side, device=whole.device).expand(count, -1), ~known
    for _ in range(_SHIFTS):
        served = torch.fft.irfft2(spectrum * torch.fft.rfft2(waiting.view(whole.shape).float()).conj(), (side, side))
        best = (served * preference).flatten(1).argmax(1)[:, None, None]
        shifted = ((place[:, None] + best // side) % side * side + (place + best % side) % side).flatten(1)
        taken = waiting & known.gather(1, shifted)
        donors, waiting = torch.where(taken, shifted, donors), waiting & ~taken
    return donors
