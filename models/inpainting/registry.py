"""Every way to fill a hole, by name, behind one interface."""

from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from configs import UserError, unknown
from models.bundle import GRAIN, Bundle, inpainter_parts, shipped
from models.inpainting.bp import bp
from models.inpainting.classical import ClassicalInpainter, Method, diffusion, patchmatch
from models.inpainting.normalisation import INTERPOLATED
from models.inpainting.trained import TrainedInpainter

_UNTRAINED: dict[str, Method] = {"bp": bp, "diffusion": diffusion, "patchmatch": patchmatch}


class Inpainter(Protocol):
    """Anything that fills holes in a batch of tiles."""

    parameters: int  # how many it has learnt

    def fill(self, pictures: NDArray[np.float32], holes: NDArray[np.bool_]) -> NDArray[np.float32]:
        """(N, H, W, 3) RGB from 0 to 1, and (N, H, W) holes. Each picture needs a known pixel, and keeps them all."""


def names() -> list[str]:
    """The shipped networks, and then the methods that need no training."""
    networks = [name for name in shipped() if name != "detector"]
    return [*networks, INTERPOLATED, *_UNTRAINED]


def open_inpainter(name: str, device: torch.device) -> Inpainter:
    """`name` is one of `names()`, or a bundle's folder. A network's name may end in `+grain`."""
    if name in _UNTRAINED:
        return ClassicalInpainter(_UNTRAINED[name])
    base, grain = inpainter_parts(name)
    if base not in names() and not Path(base).exists():
        raise UserError(unknown("model", name, [*names(), f"llnet{GRAIN}"]))
    bundle = None if base == INTERPOLATED else Bundle.open(base, "inpainter")
    return TrainedInpainter(bundle, device, grain)
