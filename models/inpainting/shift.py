"""The dual shift network (doi:10.13245/j.hust.210714), and Shift-Net (Yan et al. 2018), which shifts one level."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.inpainting.generator import (
    Generator,
    Prediction,
    cosines,
    down,
    known_cells,
    leaky,
    scaled_down,
    stacked,
    unet_widths,
    up,
)

_MATCH_LEVEL = 2  # counted from 0: 32 × 32 on a 256 px tile


def shift(encoded: Tensor, sources: Tensor, known: Tensor) -> Tensor:
    """Copies each hole cell of (N, C, H, W) from its source cell, and leaves the known cells zero.

    `sources` and `known` are (N, cells). On a finer map than theirs, a cell is a square of several positions.
    """
    positions_per_cell = encoded[0, 0].numel() / sources.shape[1]
    cell_side = round(positions_per_cell**0.5)
    cells = functional.pixel_unshuffle(encoded, cell_side)
    indices = sources[:, None].expand(-1, cells.shape[1], -1)
    shifted = cells.flatten(2).gather(2, indices) * ~known[:, None]
    return functional.pixel_shuffle(shifted.view(cells.shape), cell_side)


class ShiftNet(Generator):
    """A U-Net that copies known encoder features into the hole at `shifts` levels. See `Generator` for shapes."""

    def __init__(self, width: int, levels: int, shifts: int) -> None:
        super().__init__()
        self.multiple_px = 2**levels
        widths = unet_widths(width, levels)
        self._shifted = range(_MATCH_LEVEL + 1 - shifts, _MATCH_LEVEL + 1)
        self.encoder = nn.ModuleList(down(a, b) for a, b in pairwise([4, *widths]))
        joined = []  # each level's width once the decoder's features, the skip and any shifted copy are together
        for level, level_width in enumerate(widths[:-1]):
            parts = 3 if level in self._shifted else 2
            joined.append(parts * level_width)
        from_below = [*joined[1:], widths[-1]]
        self.decoder = nn.ModuleList(up(a, b) for a, b in zip(from_below, widths, strict=False))
        self.last = scaled_down(up(joined[0], 3))

    def encode(self, pictures: Tensor, known: Tensor) -> list[Tensor]:
        """The encoder's features at each level, finest first."""
        features = stacked(pictures, known)
        levels = []
        for conv in self.encoder:
            features = leaky(conv(features))
            levels.append(features)
        return levels

    def forward(self, start: Tensor, known: Tensor, colour: Tensor) -> Prediction:
        *skips, features = self.encode(start, known)
        cells = known_cells(known, skips[_MATCH_LEVEL])
        intermediates = {}
        for level in reversed(range(len(skips))):
            decoded = leaky(self.decoder[level](features))
            parts = [decoded, skips[level]]
            if level == _MATCH_LEVEL:  # the finer levels use these matches too
                sources = cosines(decoded.detach(), skips[level].detach(), cells).argmax(2)
            if level in self._shifted:
                intermediates[str(level)] = decoded
                parts.append(shift(skips[level], sources, cells))
            features = torch.cat(parts, 1)
        return Prediction([start + self.last(features).tanh()], intermediates)
