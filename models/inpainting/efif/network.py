"""A coarse U-Net that consults the memory, then a fine one with coherent attention."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from models.inpainting.efif.coherent import coherent_attention
from models.inpainting.efif.knowledge import Knowledge, retrieve
from models.inpainting.efif.memory import EpisodicMemory
from models.inpainting.generator import (
    Generator,
    Prediction,
    down,
    known_cells,
    leaky,
    scaled_down,
    stacked,
    unet_widths,
    up,
)

_ATTENTION_LEVEL = 2  # counted from 0: 32 × 32 on a 256 px tile
_VGG_WIDTH = 512  # at relu4_3


class UNetOutput(NamedTuple):
    """A U-Net's answer, and both of its sides at the level that was changed."""

    correction: Tensor  # (N, 3, S, S)
    changed: Tensor  # the encoder's features, after the change
    mirror: Tensor  # the decoder's at the same level


class UNet(nn.Module):
    """A plain U-Net on (N, inputs, S, S), one of whose levels the caller may change."""

    def __init__(self, inputs: int, widths: list[int]) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(down(a, b) for a, b in pairwise([inputs, *widths]))
        joined = [2 * width for width in widths[:-1]] + widths[-1:]  # every level but the deepest has a skip
        self.decoder = nn.ModuleList(up(a, b) for a, b in zip(joined[1:], widths, strict=False))
        self.last = scaled_down(up(joined[0], 3))

    def forward(self, inputs: list[Tensor], at: int, change: Callable[[Tensor], Tensor]) -> UNetOutput:
        """Applies `change` to the encoder's level `at`."""
        features = stacked(*inputs)
        skips = []
        for level, conv in enumerate(self.encoder):
            features = leaky(conv(features))
            if level == at:
                features = change(features)
            skips.append(features)
        mirrors = {len(self.decoder): features}
        for level in reversed(range(len(self.decoder))):
            mirrors[level] = leaky(self.decoder[level](features))
            features = torch.cat([mirrors[level], skips[level]], 1)
        return UNetOutput(self.last(features).tanh(), skips[at], mirrors[at])


class Efif(Generator):
    """Two U-Nets, coarse and fine. With no `facts` it has no memory, and is CSA. See `Generator` for shapes."""

    def __init__(self, width: int, levels: int, facts: list[dict[str, Any]]) -> None:
        super().__init__()
        self.multiple_px = 2**levels
        widths = unet_widths(width, levels)
        self._facts = Knowledge.check({"facts": facts}, "the knowledge base").facts if facts else []
        self.memory = EpisodicMemory(self._facts, widths[-1], 2 * width) if facts else None
        self.fuse = nn.Conv2d(2 * widths[-1], widths[-1], 1) if facts else None
        self.coarse = UNet(4, widths)
        self.fine = UNet(7, widths)
        self.to_vgg = nn.Conv2d(widths[_ATTENTION_LEVEL], _VGG_WIDTH, 1)  # only the consistency loss uses it

    def forward(self, start: Tensor, known: Tensor, colour: Tensor) -> Prediction:
        intermediates = {}

        def recall(features: Tensor) -> Tensor:
            if not self.memory or not self.fuse:
                return features
            retrieved = retrieve(self._facts, start, known, colour)
            answer, lead = self.memory(features.mean((2, 3)), retrieved)
            intermediates["lead"] = lead
            everywhere = answer[..., None, None].expand_as(features)
            return leaky(self.fuse(torch.cat([features, everywhere], 1)))

        def attend(features: Tensor) -> Tensor:
            return coherent_attention(features, known_cells(known, features))

        deepest = len(self.coarse.decoder)
        coarse = start + self.coarse([start, known], deepest, recall).correction
        drafted = torch.lerp(coarse, start, known)
        fine = self.fine([start * known, drafted, known], _ATTENTION_LEVEL, attend)
        intermediates["attended"] = fine.changed
        intermediates["mirror"] = fine.mirror
        return Prediction([coarse, drafted + fine.correction], intermediates)
