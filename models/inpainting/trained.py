"""Fills tiles with a trained network, or with the rough fill alone."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from models.bundle import Bundle
from models.inpainting.cropping import side_around, square_around
from models.inpainting.generator import Generator
from models.inpainting.grain import add_grain
from models.inpainting.networks import Architecture
from models.inpainting.normalisation import TileNormalisation, initial_fill
from models.runtime import runner
from models.weights_io import load_weights

_CPU_BATCH_PX = 256**2  # a larger batch falls out of a CPU's cache


class FinalStage(nn.Module):
    """A generator's last stage alone, as a runtime wants it."""

    def __init__(self, generator: Generator) -> None:
        super().__init__()
        self.generator = generator

    def forward(self, start: Tensor, known: Tensor, colour: Tensor) -> Tensor:
        picture: Tensor = self.generator(start, known, colour).stages[-1]
        return picture


class TrainedInpainter:
    def __init__(self, bundle: Bundle | None, device: torch.device, grain: bool = False) -> None:
        self._device, self._grain, self._run, self._multiple_px, self.parameters = device, grain, None, 32, 0
        self._design = Architecture.check(bundle.manifest.settings, "the inpainter's manifest") if bundle else None
        if bundle and self._design:
            load_weights(generator := self._design.build(), bundle.weights)
            self._run = runner(FinalStage(generator), bundle.graphs.get("generator"), device)
            self._multiple_px = max(32, generator.multiple_px)
            self.parameters = sum(weight.numel() for weight in generator.parameters())

    def fill(self, pictures: NDArray[np.float32], holes: NDArray[np.bool_]) -> NDArray[np.float32]:
        if not self._grain or not holes.any():
            return self._fill_whole(pictures, holes)
        # Carried grain should come from nearby.
        top, bottom = np.flatnonzero(holes.any((0, 2)))[[0, -1]]
        left, right = np.flatnonzero(holes.any((0, 1)))[[0, -1]]
        side = side_around(max(bottom - top, right - left) + 1, step_px=32)
        near = slice(None), *square_around(((top + bottom) / 2, (left + right) / 2), side, holes.shape[1:])
        filled = pictures.copy()
        filled[near] = self._fill_whole(pictures[near], holes[near])
        return filled

    @torch.inference_mode()
    def _fill_whole(self, pictures: NDArray[np.float32], holes: NDArray[np.bool_]) -> NDArray[np.float32]:
        height, width = holes.shape[1:]
        side = -(-max(height, width) // self._multiple_px) * self._multiple_px
        padding = (0, side - width, 0, side - height)
        known = functional.pad(torch.from_numpy(~holes).to(self._device)[:, None].float(), padding)
        given = functional.pad(torch.from_numpy(pictures).to(self._device).permute(0, 3, 1, 2).contiguous(), padding)
        batch = max(1, _CPU_BATCH_PX // side**2) if self._device.type == "cpu" else 64
        filled = torch.cat([self._fill(*part) for part in zip(given.split(batch), known.split(batch), strict=True)])
        return filled[..., :height, :width].permute(0, 2, 3, 1).contiguous().cpu().numpy()

    def _fill(self, given: Tensor, known: Tensor) -> Tensor:
        given = given * known
        normalisation = TileNormalisation.of(given, known)
        turned = normalisation.transpose(known)
        filled = start = initial_fill(
            normalisation.normalise(given), turned, self._design.start if self._design else "rough"
        )
        if self._run:
            filled = torch.lerp(self._run(start, turned, normalisation.colour)[0], start, turned)
        if self._grain:
            filled = add_grain(filled, turned)
        return torch.addcmul(given, normalisation.restore(filled).clamp_(0, 1), 1 - known)
