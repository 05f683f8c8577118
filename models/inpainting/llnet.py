"""LL-Net (Lou et al. 2023), and LBAM (Xie et al. 2019), of which it is a shallower form."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from models.inpainting.generator import Generator, Prediction, doubling, down, leaky, same, scaled_down, stacked, up

# Where each attention curve starts: its peak, its centre, and its steepness to the left and to the right.
_FORWARD_CURVE = 1.1, 2, 1, 1
_REVERSE_CURVE = 1.1, 1, 0.5, 0.5


class Attention(nn.Module):
    """One level of a mask branch.

    From a mask (N, inputs, H, W) to the attention map and the next level's mask, both (N, outputs, H / 2, W / 2).
    """

    def __init__(self, inputs: int, outputs: int, exponent: float, start: tuple[float, float, float, float]) -> None:
        super().__init__()
        self._exponent = exponent
        self.conv = down(inputs, outputs, bias=False)
        nn.init.kaiming_normal_(self.conv.weight)
        self.shape = nn.Parameter(torch.tensor(start))  # a, μ, γ left, γ right

    def activation(self, x: Tensor) -> Tensor:
        """An asymmetric bell, which falls from its peak to 0 on the left and to 1 on the right."""
        peak = self.shape[0].clamp(1.01, 6.0)
        centre = self.shape[1].clamp(0.1, 3.0)
        left, right = self.shape[2:].clamp(0.5, 2.0)
        above = (x >= centre).to(x.dtype)
        rate = (left - right) * above - left  # -left below the centre, and -right above it
        bell = torch.exp(((x - centre).square() * rate).clamp(min=-30.0))
        return above + (peak - above) * bell

    def forward(self, mask: Tensor) -> tuple[Tensor, Tensor]:
        x = self.conv(mask)
        # The power as exp and log of a positive number: several times faster, and with no infinite slope at 0.
        power = torch.exp(self._exponent * x.clamp(min=1e-6).log())
        return self.activation(x), power * (x > 0)


class LLNet(Generator):
    """A U-Net gated by attention maps of the mask, with a dilated bottleneck. See `Generator` for shapes."""

    def __init__(self, width: int, levels: int, dilations: Sequence[int], exponent: float) -> None:
        super().__init__()
        self.multiple_px = 2**levels
        widths = doubling(width, levels)
        self.encoder = nn.ModuleList(down(a, b, bias=False) for a, b in pairwise([4, *widths]))
        mask_widths = list(pairwise([3, *widths]))
        self.attention = nn.ModuleList(Attention(a, b, exponent, _FORWARD_CURVE) for a, b in mask_widths)
        self.reverse = nn.ModuleList(Attention(a, b, exponent, _REVERSE_CURVE) for a, b in mask_widths[:-1])
        self.dilated = nn.ModuleList(same(widths[-1], widths[-1], rate, bias=False) for rate in dilations)
        self.decoder = nn.ModuleList()
        inputs = widths[-1]
        for outputs in reversed(widths[:-1]):
            self.decoder.append(up(inputs, outputs, bias=False))
            inputs = 2 * outputs  # with the skip
        for layer in (*self.encoder, *self.decoder):
            nn.init.kaiming_normal_(layer.get_parameter("weight"), 0.2)
        self.last = scaled_down(up(inputs, 3, bias=False))

    def forward(self, start: Tensor, known: Tensor, colour: Tensor) -> Prediction:
        features = stacked(start, known)
        mask = known.expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last)
        hole = 1 - mask

        skips = []
        for conv, attention in zip(self.encoder, self.attention, strict=True):
            gate, mask = attention(mask)
            features = leaky(conv(features) * gate)
            skips.append(features)
        reverse_maps = []
        for attention in self.reverse:
            gate, hole = attention(hole)
            reverse_maps.append(gate)

        link = features
        for conv in self.dilated:
            link = leaky(conv(link))
            features = features + link
        # The encoder's features under the forward map, then LeakyReLU, are just what that level passed on.
        for conv, skip, gate in zip(self.decoder, reversed(skips[:-1]), reversed(reverse_maps), strict=True):
            features = torch.cat([skip, leaky(conv(features) * gate)], 1)
        return Prediction([start + self.last(features).tanh()], {})
