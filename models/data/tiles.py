"""Batches for inpainters: clear wood, and a hole in each tile."""

from typing import Annotated, Literal

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor

from configs import Table, UserError
from models.data.clear import ClearWood
from models.data.dataset import Dataset
from models.data.holes import SHAPES
from models.data.pictures import as_floats

Share = Annotated[float, Field(gt=0, lt=0.9)]


class TileRecipe(Table):
    sides_px: list[Annotated[int, Field(ge=32, multiple_of=32)]] = Field(min_length=1)  # each batch takes one
    holes: list[Literal["square", "oval", "strokes"]] = Field(min_length=1)
    hole_share: tuple[Share, Share]
    augment: set[Literal["flip", "rotate", "noise", "brightness", "colour", "edge"]]


class Tiles:
    def __init__(self, sets: list[Dataset], recipe: TileRecipe, rng: np.random.Generator) -> None:
        """Each set is drawn from equally often."""
        self._recipe, self._rng = recipe, rng
        woods = {side: [ClearWood(data, side, rng) for data in sets] for side in recipe.sides_px}
        self._woods = {side: usable for side, each in woods.items() if (usable := [wood for wood in each if wood])}
        if not self._woods:
            raise UserError(f"no picture has {min(woods)} × {min(woods)} px of wood without a defect")

    def batch(self, count: int, device: torch.device) -> tuple[Tensor, Tensor]:
        """Pictures from 0 to 1, and 1 where they are known. `count` is for the least side: larger tiles come fewer."""
        side = int(self._rng.choice(list(self._woods)))
        drawn = [self._draw(side) for _ in range(max(1, round(count * (min(self._woods) / side) ** 2)))]
        pictures, holes = (torch.from_numpy(np.stack(part)).to(device) for part in zip(*drawn, strict=True))
        return pictures.permute(0, 3, 1, 2), (~holes[:, None]).float()

    def _draw(self, side: int) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        rng, augment = self._rng, self._recipe.augment
        wood = self._woods[side][rng.integers(len(self._woods[side]))].draw()
        if "flip" in augment:
            wood = wood[:: rng.choice([-1, 1]), :: rng.choice([-1, 1])]
        tile = as_floats(wood)
        if "rotate" in augment and rng.random() < 0.25:
            turn = cv2.getRotationMatrix2D((side / 2, side / 2), rng.normal(0, 4), rng.uniform(1.1, 1.5))
            tile = np.asarray(
                cv2.warpAffine(tile, turn, (side, side), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT),
                np.float32,
            )
        if "brightness" in augment:
            tile *= rng.uniform(0.7, 1.2)
        if "colour" in augment and rng.random() < 0.5:
            tile = np.asarray(cv2.transform(tile, np.diag(rng.uniform(0.8, 1.15, 3))), np.float32)
        if "noise" in augment and rng.random() < 0.1:
            tile += rng.standard_normal(tile.shape, np.float32) * rng.uniform(0, 0.01)
        hole = SHAPES[str(rng.choice(self._recipe.holes))](rng, side, rng.uniform(*self._recipe.hole_share))
        if "edge" in augment and rng.random() < 0.1:  # the sheet ends inside the tile
            np.rot90(hole, int(rng.integers(4)))[: rng.integers(side // 5)] = True
        return tile, hole
