"""A fill that needs no training: draw each grain line through the hole, and trust it as far as it is supported.

It is normalised convolution. The known pixels and their mask are blurred alike, and one is divided by the other.
"""

from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

# The blurs across the grain are short, so each is one small matrix used block by block.
_BLOCK_PX = 32
_REACH_PX = 16
_ROW_STEP = 2  # the fill is smooth along the grain, so not every row needs working out
# Each finer blur across the grain overrules the one before where it has more support than its doubt.
_BLURS_PX = 3.4, 0.92, 0.49
_DOUBTS = 0.0115, 0.003, 0.025
# The long blurs fall with the cube of the distance plus this.
_ALONG_SOFTENING_PX = 3.8
_ACROSS_SOFTENING_PX = 1.2
_ROOT_TWO_PI = 2.5066


class _Kernels(NamedTuple):
    along: Tensor  # (S / 2, S): the long blur along the grain
    wide: Tensor  # (S, S): the long blur across it, which reaches every pixel
    fine: list[Tensor]  # (block and its reach on both sides, block): the short ones across it


def directional_interpolation(pictures: Tensor, known: Tensor) -> Tensor:
    """For square (N, 3, S, S) pictures of zero mean whose grain runs down. S is a multiple of 32; `known` is 0 or 1."""
    kernels = _kernels(pictures.shape[-1], pictures.device)
    with torch.autocast(pictures.device.type, enabled=False):  # far from any known pixel the sums are tiny
        colours_and_support = torch.cat([pictures * known, known], 1).float().contiguous()
        lines = kernels.along @ colours_and_support
        colours, support = (lines @ kernels.wide).split(3, dim=1)
        fill = colours / (support + 1e-12)

        padded = functional.pad(lines, (_REACH_PX, _REACH_PX))
        blocks = padded.unfold(3, _BLOCK_PX + 2 * _REACH_PX, _BLOCK_PX).contiguous()
        for blur, doubt in zip(kernels.fine, _DOUBTS, strict=True):
            colours, support = (blocks @ blur).flatten(3).split(3, dim=1)
            fill = torch.add(colours, fill, alpha=doubt).div_(support + doubt)
    full_size = functional.interpolate(fill, pictures.shape[2:], mode="bilinear")
    return torch.lerp(full_size, pictures, known)


@lru_cache(16)
@torch.inference_mode(False)
def _kernels(side_px: int, device: torch.device) -> _Kernels:
    place = torch.arange(side_px, device=device).float()
    rows = place.view(-1, _ROW_STEP).mean(1, keepdim=True)
    along = ((rows - place).abs() + _ALONG_SOFTENING_PX) ** -3
    along = along / along[len(along) // 2].sum()
    wide = ((place[:, None] - place).abs() + _ACROSS_SOFTENING_PX) ** -3

    reached = torch.arange(-_REACH_PX, _BLOCK_PX + _REACH_PX, device=device)
    apart = (reached[:, None] - place[:_BLOCK_PX]).abs()
    return _Kernels(along, wide, [_gaussian(apart, blur_px) for blur_px in _BLURS_PX])


def _gaussian(apart_px: Tensor, sigma_px: float) -> Tensor:
    density = torch.exp(-0.5 * (apart_px / sigma_px) ** 2) / (_ROOT_TWO_PI * sigma_px)
    return torch.where(apart_px < 5 * sigma_px, density, 0)
