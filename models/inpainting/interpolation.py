"""A fill that needs no training: draw each grain line through the hole, and trust it as far as it is supported."""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional

_BLOCK_PX, _REACH_PX = 32, 16  # the blurs are short, so each is one small matrix used block by block
_ROW_STEP = 2  # the fill is smooth along the grain, so not every row needs working out
# Each finer blur across the grain overrules the one before where it has more support than its doubt.
_BLURS_PX_AND_DOUBTS = (3.4, 0.0115), (0.92, 0.003), (0.49, 0.025)


def directional_interpolation(pictures: Tensor, known: Tensor) -> Tensor:
    """For square (N, 3, S, S) pictures of zero mean whose grain runs down. S is a multiple of 32; `known` is 0 or 1."""
    along, wide, blurs = _kernels(pictures.shape[-1], pictures.device)
    with torch.autocast(pictures.device.type, enabled=False):  # far from any known pixel the sums are tiny
        drawn = along @ torch.cat([pictures * known, known], 1).float().contiguous()
        sums = drawn @ wide
        fill = sums[:, :3] / (sums[:, 3:] + 1e-12)
        blocks = functional.pad(drawn, (_REACH_PX, _REACH_PX)).unfold(3, len(blurs[0]), _BLOCK_PX).contiguous()
        for blur, (_, doubt) in zip(blurs, _BLURS_PX_AND_DOUBTS, strict=True):
            sums = (blocks @ blur).flatten(3)
            fill = torch.add(sums[:, :3], fill, alpha=doubt).div_(sums[:, 3:] + doubt)
    return torch.lerp(functional.interpolate(fill, pictures.shape[2:], mode="bilinear"), pictures, known)


@lru_cache(16)
@torch.inference_mode(False)
def _kernels(side_px: int, device: torch.device) -> tuple[Tensor, Tensor, list[Tensor]]:
    place = torch.arange(side_px, device=device).float()
    along = ((place.view(-1, _ROW_STEP).mean(1, True) - place).abs() + 3.8) ** -3
    apart = (torch.arange(-_REACH_PX, _BLOCK_PX + _REACH_PX, device=device)[:, None] - place[:_BLOCK_PX]).abs()
    blurs = [
        torch.exp(-0.5 * (apart / blur) ** 2) / (2.5066 * blur) * (apart < 5 * blur) for blur, _ in _BLURS_PX_AND_DOUBTS
    ]
    return along / along[len(along) // 2].sum(), ((place[:, None] - place).abs() + 1.2) ** -3, blurs
