"""The dual shift network (doi:10.13245/j.hust.210714), and Shift-Net (Yan et al. 2018), which shifts one level."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.inpainting.generator import (
    Generator,
    Prediction,
    cosines,
    doubling,
    down,
    known_cells,
    leaky,
    scaled_down,
    up,
)

_MATCH_LEVEL = 2  # counted from 0: 32 × 32 on a 256 px tile


def shift(encoded: Tensor, sources: Tensor, known: Tensor) -> Tensor:
    """Copies each hole cell from its source cell, and leaves the known cells zero."""
    cell_px = round((encoded[0, 0].numel() / sources.shape[1]) ** 0.5)
    cells = functional.pixel_unshuffle(encoded, cell_px)
    moved = cells.flatten(2).gather(2, sources[:, None].expand(-1, cells.shape[1], -1)) * ~known[:, None]
    return functional.pixel_shuffle(moved.view(cells.shape), cell_px)


class ShiftNet(Generator):
    def __init__(self, width: int, levels: int, shifts: int) -> None:
        super().__init__()
        widths, self.multiple_px = doubling(width, levels, 8 if levels > 5 else 4), 2**levels
        self._shifted = range(_MATCH_LEVEL + 1 - shifts, _MATCH_LEVEL + 1)
        self.encoder = nn.ModuleList(down(a, b) for a, b in pairwise([4, *widths]))
        joined = [level * (3 if index in self._shifted else 2) for index, level in enumerate(widths[:-1])]
        self.decoder = nn.ModuleList(up(a, b) for a, b in zip([*joined[1:], widths[-1]], widths, strict=False))
        self.last = scaled_down(up(joined[0], 3))

    def encode(self, pictures: Tensor, known: Tensor) -> list[Tensor]:
        levels = [torch.cat([pictures, known], 1).contiguous(memory_format=torch.channels_last)]
        for conv in self.encoder:
            levels.append(leaky(conv(levels[-1])))
        return levels[1:]

    def forward(self, start: Tensor, known: Tensor, colour: Tensor) -> Prediction:
        *skips, features = self.encode(start, known)
        inner, cells = {}, known_cells(known, skips[_MATCH_LEVEL])
        for level in reversed(range(len(skips))):
            parts = [leaky(self.decoder[level](features)), skips[level]]
            if level == _MATCH_LEVEL:
                sources = cosines(parts[0].detach(), skips[level].detach(), cells).argmax(2)
            if level in self._shifted:
                inner[str(level)] = parts[0]
                parts.append(shift(skips[level], sources, cells))
            features = torch.cat(parts, 1)
        return Prediction([start + self.last(features).tanh()], inner)
