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
_LENGTHWAYS_COST = 0.1
_LOUDEST = 4  # times the usual contrast: a few loud marks must not be copied at full strength
_MOST_GAIN = 1.3
_STRENGTH = 0.88  # of the missing contrast: the eye does not miss the rest, and it is all error


def add_grain(filled: Tensor, known: Tensor) -> Tensor:
    """For normalised (N, 3, S, S) tiles and (N, 1, S, S) `known`, where S is a multiple of 4."""
    hole = 1 - known
    grey = filled.mean(1, keepdim=True)
    # The detail is carried in grey, and coloured as this wood's own grain is.
    tint = masked_mean(filled * grey, known) / masked_mean(grey * grey, known).clamp(min=1e-6)
    parts = _detail(grey)
    sizes = parts.abs()
    wanted = masked_mean(sizes, known)
    present = masked_mean(sizes, hole)

    wholly_known = functional.avg_pool2d(known, _CELL_PX)[:, 0] == 1
    parts.clamp_(-_LOUDEST * wanted, _LOUDEST * wanted)
    carried = _copied(parts, _donors(wholly_known))
    missing = (wanted**2 - present**2).clamp(min=0).sqrt()  # independent contrasts add as squares
    carried_size = masked_mean(carried.abs(), hole).clamp(min=1e-6)
    gain = (missing / carried_size).clamp(max=_MOST_GAIN)
    grain = (gain * carried).sum(1, keepdim=True) * hole
    return torch.addcmul(filled, grain, tint, value=_STRENGTH)


def _detail(grey: Tensor) -> Tensor:
    """(N, 1, S, S) to (N, 4, S, S): the flecks in three bands of size, and then the lines.

    The fill has drawn most of the lines that run through the hole, and none of the flecks, so each gets its own gain.
    """
    blurs = [grey]
    for step in 1, 2, 4:
        blurred_down = _blur(blurs[-1], step, axis=2)
        blurs.append(_blur(blurred_down, step, axis=3))
    bands = torch.cat([fine - coarse for fine, coarse in pairwise(blurs)], 1)
    padded = functional.pad(bands, (0, 0, _ALONG_PX // 2 + 1, _ALONG_PX // 2), mode="replicate")
    sums = padded.cumsum(2)
    lines = (sums[:, :, _ALONG_PX:] - sums[:, :, :-_ALONG_PX]) / _ALONG_PX  # a running mean along the grain
    return torch.cat([bands - lines, lines.sum(1, keepdim=True)], 1)


def _blur(picture: Tensor, step: int, axis: int) -> Tensor:
    """By (1, 2, 1) / 4, with the taps `step` apart."""
    padding = (0, 0, step, step) if axis == 2 else (step, step, 0, 0)
    padded = functional.pad(picture, padding, mode="replicate")
    side = picture.shape[axis]
    before = padded.narrow(axis, 0, side)
    after = padded.narrow(axis, 2 * step, side)
    return torch.lerp(picture, before.lerp(after, 0.5), 0.5)


def _copied(parts: Tensor, donors: Tensor) -> Tensor:
    """Each cell from its donor. A cell's row is copied whole, which is far faster than pixel by pixel."""
    count, channels, side_px, _ = parts.shape
    side = side_px // _CELL_PX
    strips = parts.reshape(-1, _CELL_PX)  # each is one row of one cell
    # A strip's index, over the axes (tile, channel, cell row, row in the cell, cell column).
    donor_row = donors // side
    donor_column = donors % side
    cell_start = (donor_row * _CELL_PX * side + donor_column).view(count, 1, side, 1, side)
    row_in_cell = side * torch.arange(_CELL_PX, device=parts.device)[:, None]
    planes = torch.arange(count * channels, device=parts.device).view(count, channels, 1, 1, 1)
    indices = cell_start + row_in_cell + planes * side_px * side
    return strips.index_select(0, indices.flatten()).view(parts.shape)


def _donors(wholly_known: Tensor) -> Tensor:
    """For each cell of (N, S, S), the flat index of a wholly known one. A few large shifts keep the grain coherent."""
    count, side, _ = wholly_known.shape
    place = torch.arange(side, device=wholly_known.device)
    apart = torch.minimum(place, side - place) / side  # shifts wrap round the tile
    preference = 1 - _SIDEWAYS_COST * (2 * apart).sqrt() - _LENGTHWAYS_COST * apart[:, None]
    donors = torch.arange(side * side, device=wholly_known.device).expand(count, -1)
    served = wholly_known.flatten(1)
    for _ in range(_MOST_SHIFTS):
        down, across = _best_shift(served.view(wholly_known.shape), preference)
        for sign in 1, -1:
            rows = (place[:, None] + sign * down) % side
            columns = (place + sign * across) % side
            shifted = (rows * side + columns).flatten(1)
            newly_served = ~served & served.gather(1, shifted)
            donors = torch.where(newly_served, donors.gather(1, shifted), donors)
            served = served | newly_served
        if served.all():
            break
    return donors


def _best_shift(served: Tensor, preference: Tensor) -> tuple[Tensor, Tensor]:
    """Rows and columns, each (N, 1, 1), of the shift that brings most served cells over the others."""
    side = served.shape[-1]
    power = torch.fft.rfft2(served.float()).abs().square()
    autocorrelation = torch.fft.irfft2(power, (side, side))
    # The correlation of the served cells with the rest is their number less their autocorrelation.
    gained = autocorrelation[:, :1, :1] - autocorrelation
    best = (gained * preference).flatten(1).argmax(1)[:, None, None]
    return best // side, best % side
