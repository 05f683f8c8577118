"""LL-Net (Lou et al. 2023), and LBAM (Xie et al. 2019), of which it is a shallower form."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from models.inpainting.generator import Generator, Prediction, doubling, down, leaky, same, scaled_down, up


class Attention(nn.Module):
    """One level of a mask branch: the attention map, and the mask for the next level."""

    def __init__(self, inputs: int, outputs: int, exponent: float, start: tuple[float, float, float, float]) -> None:
        super().__init__()
        self.conv, self._exponent = down(inputs, outputs, bias=False), exponent
        nn.init.kaiming_normal_(self.conv.weight)
        self.shape = nn.Parameter(torch.tensor(start))  # a, μ, γ left, γ right

    def activation(self, x: Tensor) -> Tensor:
        peak, centre = self.shape[0].clamp(1.01, 6.0), self.shape[1].clamp(0.1, 3.0)
        left, right = self.shape[2:].clamp(0.5, 2.0)
        above = (x >= centre).to(x.dtype)
        bell = torch.exp(((x - centre).square() * ((left - right) * above - left)).clamp(min=-30.0))
        return above + (peak - above) * bell

    def forward(self, mask: Tensor) -> tuple[Tensor, Tensor]:
        x = self.conv(mask)
        # The power as exp and log of a positive number: several times faster, and with no infinite slope at 0.
        return self.activation(x), torch.exp(self._exponent * x.clamp(min=1e-6).log()) * (x > 0)


class LLNet(Generator):
    def __init__(self, width: int, levels: int, dilations: Sequence[int], exponent: float) -> None:
        super().__init__()
        widths, self.multiple_px = doubling(width, levels), 2**levels
        self.encoder = nn.ModuleList(down(a, b, bias=False) for a, b in pairwise([4, *widths]))
        masks = list(pairwise([3, *widths]))
        self.attention = nn.ModuleList(Attention(a, b, exponent, (1.1, 2, 1, 1)) for a, b in masks)
        self.reverse = nn.ModuleList(Attention(a, b, exponent, (1.1, 1, 0.5, 0.5)) for a, b in masks[:-1])
        self.dilated = nn.ModuleList(same(widths[-1], widths[-1], rate, bias=False) for rate in dilations)
        rising = [widths[-1], *(2 * level for level in widths[-2::-1])]
        self.decoder = nn.ModuleList(up(a, b, bias=False) for a, b in zip(rising, widths[-2::-1], strict=False))
        for layer in (*self.encoder, *self.decoder):
            nn.init.kaiming_normal_(layer.get_parameter("weight"), 0.2)
        self.last = scaled_down(up(rising[-1], 3, bias=False))

    def forward(self, start: Tensor, known: Tensor, colour: Tensor) -> Prediction:
        features = torch.cat([start, known], 1).contiguous(memory_format=torch.channels_last)
        mask = known.expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last)
        hole, skips, reverse_maps = 1 - mask, [], []
        for conv, attention in zip(self.encoder, self.attention, strict=True):
            gate, mask = attention(mask)
            features = leaky(conv(features) * gate)
            skips.append(features)
        for attention in self.reverse:
            gate, hole = attention(hole)
            reverse_maps.append(gate)
        link = features
        for conv in self.dilated:
            link = leaky(conv(link))
            features = features + link
        # The encoder's features under the forward map, then LeakyReLU, are just what that level passed on.
        for conv, skip, gate in zip(self.decoder, skips[-2::-1], reverse_maps[::-1], strict=True):
            features = torch.cat([skip, leaky(conv(features) * gate)], 1)
        return Prediction([start + self.last(features).tanh()], {})
