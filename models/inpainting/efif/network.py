"""A coarse U-Net that consults the memory, then a fine one with coherent attention."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from models.inpainting.efif.coherent import coherent_attention
from models.inpainting.efif.knowledge import Knowledge, retrieve
from models.inpainting.efif.memory import EpisodicMemory
from models.inpainting.generator import Generator, Prediction, doubling, down, known_cells, leaky, scaled_down, up

_ATTENTION_LEVEL = 2  # counted from 0: 32 × 32 on a 256 px tile


class UNet(nn.Module):
    def __init__(self, inputs: int, widths: list[int]) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(down(a, b) for a, b in pairwise([inputs, *widths]))
        joined = [2 * width for width in widths[:-1]] + widths[-1:]
        self.decoder = nn.ModuleList(up(a, b) for a, b in zip(joined[1:], widths, strict=False))
        self.last = scaled_down(up(joined[0], 3))

    def forward(
        self, inputs: list[Tensor], at: int, change: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Applies `change` to the encoder's level `at`. Returns the correction, that level, and its decoder mirror."""
        features, skips = torch.cat(inputs, 1).contiguous(memory_format=torch.channels_last), []
        for level, conv in enumerate(self.encoder):
            features = leaky(conv(features))
            features = change(features) if level == at else features
            skips.append(features)
        mirrors = {len(self.decoder): features}
        for level in reversed(range(len(self.decoder))):
            mirrors[level] = leaky(self.decoder[level](features))
            features = torch.cat([mirrors[level], skips[level]], 1)
        return self.last(features).tanh(), skips[at], mirrors[at]


class Efif(Generator):
    def __init__(self, width: int, levels: int, facts: list[dict[str, Any]]) -> None:
        super().__init__()
        widths, self.multiple_px = doubling(width, levels, 8 if levels > 5 else 4), 2**levels
        self._facts = Knowledge.check({"facts": facts}, "the knowledge base").facts if facts else []
        self.memory = EpisodicMemory(self._facts, widths[-1], 2 * width) if facts else None
        self.fuse = nn.Conv2d(2 * widths[-1], widths[-1], 1) if facts else None
        self.coarse, self.fine = UNet(4, widths), UNet(7, widths)
        self.to_vgg = nn.Conv2d(widths[_ATTENTION_LEVEL], 512, 1)  # only the consistency loss uses it

    def forward(self, start: Tensor, known: Tensor, colour: Tensor) -> Prediction:
        inner = {}

        def recall(features: Tensor) -> Tensor:
            if not self.memory or not self.fuse:
                return features
            answer, inner["lead"] = self.memory(features.mean((2, 3)), retrieve(self._facts, start, known, colour))
            return leaky(self.fuse(torch.cat([features, answer[..., None, None].expand_as(features)], 1)))

        coarse = start + self.coarse([start, known], len(self.coarse.decoder), recall)[0]
        drafted = torch.lerp(coarse, start, known)
        correction, inner["attended"], inner["mirror"] = self.fine(
            [start * known, drafted, known],
            _ATTENTION_LEVEL,
            lambda level: coherent_attention(level, known_cells(known, level)),
        )
        return Prediction([coarse, drafted + correction], inner)
