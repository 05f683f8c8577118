"""Fills tiles with a trained network, or with directional interpolation alone."""

import math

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
from models.inpainting.normalisation import INTERPOLATED, TileNormalisation, initial_fill
from models.runtime import Runner, runner
from models.weights_io import load_weights

GRAPH_KEY = "generator"  # in a bundle
_MULTIPLE_PX = 32  # of a tile's side, for the interpolation
_CPU_BATCH_PX = 256**2  # a larger batch falls out of a CPU's cache
_GPU_BATCH = 64


class FinalStage(nn.Module):
    """A generator that gives only its last stage's (N, 3, S, S), as a runtime wants it."""

    def __init__(self, generator: Generator) -> None:
        super().__init__()
        self.generator = generator

    def forward(self, start: Tensor, known: Tensor, colour: Tensor) -> Tensor:
        picture: Tensor = self.generator(start, known, colour).stages[-1]
        return picture


class TrainedInpainter:
    """Normalises tiles, gives them an initial fill, corrects that with the bundle's network, and may add grain.

    With no bundle, the initial fill stands.
    """

    def __init__(self, bundle: Bundle | None, device: torch.device, grain: bool = False) -> None:
        self.parameters = 0
        self._device = device
        self._grain = grain
        self._start = INTERPOLATED
        self._multiple_px = _MULTIPLE_PX
        self._run: Runner | None = None
        if bundle:
            architecture = Architecture.of(bundle)
            generator = architecture.build()
            load_weights(generator, bundle.weights, bundle.source)
            self.parameters = sum(weight.numel() for weight in generator.parameters())
            self._start = architecture.start
            self._multiple_px = max(_MULTIPLE_PX, generator.multiple_px)
            self._run = runner(FinalStage(generator), bundle.graphs.get(GRAPH_KEY), device)

    def fill(self, pictures: NDArray[np.float32], holes: NDArray[np.bool_]) -> NDArray[np.float32]:
        """See `Inpainter.fill`."""
        if not self._grain or not holes.any():
            return self._fill_whole(pictures, holes)
        rows, columns = _square_around_all(holes)  # carried grain should come from nearby
        filled = pictures.copy()
        filled[:, rows, columns] = self._fill_whole(pictures[:, rows, columns], holes[:, rows, columns])
        return filled

    @torch.inference_mode()
    def _fill_whole(self, pictures: NDArray[np.float32], holes: NDArray[np.bool_]) -> NDArray[np.float32]:
        """Pads the pictures with unknown pixels to a square that the network takes."""
        height, width = holes.shape[1:]
        side = math.ceil(max(height, width) / self._multiple_px) * self._multiple_px
        padding = (0, side - width, 0, side - height)
        known = torch.from_numpy(~holes).to(self._device)[:, None].float()
        given = torch.from_numpy(pictures).to(self._device).permute(0, 3, 1, 2).contiguous()
        known = functional.pad(known, padding)
        given = functional.pad(given, padding)

        size = max(1, _CPU_BATCH_PX // side**2) if self._device.type == "cpu" else _GPU_BATCH
        batches = zip(given.split(size), known.split(size), strict=True)
        filled = torch.cat([self._fill_batch(*batch) for batch in batches])
        return filled[..., :height, :width].permute(0, 2, 3, 1).contiguous().cpu().numpy()

    def _fill_batch(self, given: Tensor, known: Tensor) -> Tensor:
        given = given * known
        normalisation = TileNormalisation.of(given, known)
        posed_known = normalisation.transpose(known)
        filled = initial_fill(normalisation.normalise(given), posed_known, self._start)
        if self._run:
            (predicted,) = self._run(filled, posed_known, normalisation.colour)
            filled = torch.lerp(predicted, filled, posed_known)
        if self._grain:
            filled = add_grain(filled, posed_known)
        restored = normalisation.restore(filled).clamp_(0, 1)
        return torch.addcmul(given, restored, 1 - known)


def _square_around_all(holes: NDArray[np.bool_]) -> tuple[slice, slice]:
    """Rows and columns that hold every one of the (N, H, W) holes, with some context."""
    rows = np.flatnonzero(holes.any((0, 2)))
    columns = np.flatnonzero(holes.any((0, 1)))
    top, bottom = rows[0], rows[-1]
    left, right = columns[0], columns[-1]
    side = side_around(max(bottom - top, right - left) + 1, step_px=_MULTIPLE_PX)
    centre = (top + bottom) / 2, (left + right) / 2
    return square_around(centre, side, holes.shape[1:])
