"""The residual aggregation U-Net (Wang Yufeng): partial convolutions, gathered residuals, and attention."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.inpainting.generator import Generator, Prediction, down, leaky, same, scaled_down, stacked


class PartialConv(nn.Module):
    """Sees only valid pixels, scaled up by how few they are. A position that saw any becomes valid.

    Takes features (N, inputs, H, W) and `valid` (N, 1, H, W), and gives both anew, smaller by the stride.
    """

    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> None:
        super().__init__()
        self._geometry = kernel, stride, 1  # the last is the padding
        self.conv = nn.Conv2d(inputs, outputs, *self._geometry, bias=False)
        self.bias = nn.Parameter(torch.zeros(outputs, 1, 1))
        nn.init.kaiming_normal_(self.conv.weight, 1)

    def forward(self, features: Tensor, valid: Tensor) -> tuple[Tensor, Tensor]:
        share = functional.avg_pool2d(valid, *self._geometry)
        updated = (share > 0).to(valid.dtype)
        gain = updated / share.clamp(min=1e-3)
        output = torch.addcmul(self.bias * updated, self.conv(features * valid), gain)
        return output, updated


class AggregationBlock(nn.Module):
    """Halves (N, inputs, H, W). Each layer receives that plus the residuals of all the layers before it."""

    def __init__(self, inputs: int, width: int, layers: int) -> None:
        super().__init__()
        self.down = PartialConv(inputs, width, 4, 2)
        self.layers = nn.ModuleList(PartialConv(width, width) for _ in range(layers))

    def forward(self, features: Tensor, valid: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The output, its residual part, and where it is valid."""
        base, valid = self.down(features, valid)
        gathered = torch.zeros_like(base)
        for layer in self.layers:
            residual, valid = layer(leaky(base + gathered), valid)
            gathered = gathered + residual
        return base + gathered, gathered, valid


class SkipAttention(nn.Module):
    """Spatial attention on (N, width, H, W), after channel attention if asked."""

    def __init__(self, width: int, channels: bool) -> None:
        super().__init__()
        squeeze_and_excite = nn.Sequential(
            nn.AdaptiveAvgPool2d(1),
            nn.Conv2d(width, width // 4, 1),
            nn.ReLU(),
            nn.Conv2d(width // 4, width, 1),
            nn.Sigmoid(),
        )
        self.channels = squeeze_and_excite if channels else None
        self.places = nn.Conv2d(width, 1, 1)

    def forward(self, features: Tensor) -> Tensor:
        if self.channels:
            features = features * (2 * self.channels(features))
        return features * (2 * torch.sigmoid(self.places(features)))


class ResidualNet(Generator):
    """A U-Net with a block of `layers[n]` at each of `widths`. See `Generator` for shapes."""

    def __init__(self, widths: list[int], layers: list[int]) -> None:
        super().__init__()
        self.multiple_px = 2 ** len(widths)
        steps = zip(pairwise([3, *widths]), layers, strict=True)
        self.blocks = nn.ModuleList(AggregationBlock(a, b, count) for (a, b), count in steps)
        self.gather = nn.Conv2d(sum(widths), widths[-1], 1)
        # Partial convolutions cannot see the initial fill, so it reaches the decoder by a path of its own.
        self.first_fill = nn.ModuleList(down(a, b) for a, b in pairwise([4, *widths[:-1]]))
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(widths))
        self.decoder = nn.ModuleList(same(width, width) for width in widths[:-1])
        self.attend = nn.ModuleList(SkipAttention(width, channels=level > 1) for level, width in enumerate(widths[:-1]))
        self.last = nn.Sequential(scaled_down(same(widths[0], 3 * 2**2)), nn.PixelShuffle(2))

    def forward(self, start: Tensor, known: Tensor, colour: Tensor) -> Prediction:
        features = start.contiguous(memory_format=torch.channels_last)
        valid = known
        skips = []
        residuals = []
        for block in self.blocks:
            features, residual, valid = block(features, valid)
            skips.append(features)
            residuals.append(residual)
        pooled = [functional.adaptive_avg_pool2d(residual, features.shape[-1]) for residual in residuals]
        features = features + self.gather(torch.cat(pooled, 1))

        fill_features = stacked(start, known)
        for level, conv in enumerate(self.first_fill):
            fill_features = leaky(conv(fill_features))
            skips[level] = skips[level] + fill_features

        for level in reversed(range(len(self.decoder))):
            rising = functional.interpolate(self.narrow[level](leaky(features)), scale_factor=2, mode="bilinear")
            joined = rising + self.attend[level](skips[level])
            features = joined + self.decoder[level](leaky(joined))
        return Prediction([start + self.last(leaky(features))], {})
