"""Batches for inpainters: clear wood, and a hole in each tile."""

from typing import Annotated, Literal

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, field_validator
from torch import Tensor

from configs import Table, UserError
from models.data.clear import ClearWood
from models.data.dataset import Dataset
from models.data.holes import SHAPES
from models.data.pictures import as_floats

Share = Annotated[float, Field(gt=0, lt=0.9)]


class TileRecipe(Table):
    """A recipe's `tiles`: their sizes, their holes, and how they are augmented."""

    sides_px: list[Annotated[int, Field(ge=32, multiple_of=32)]] = Field(min_length=1)  # each batch takes one
    holes: list[Literal["square", "oval", "strokes"]] = Field(min_length=1)
    hole_share: tuple[Share, Share]  # of a tile: the least and the most
    augment: set[Literal["flip", "rotate", "noise", "brightness", "colour", "edge"]]

    @field_validator("hole_share")
    @classmethod
    def _least_first(cls, shares: tuple[float, float]) -> tuple[float, float]:
        if shares[0] > shares[1]:
            raise UserError("the smaller share must come first")
        return shares


class Tiles:
    """Draws augmented tiles with holes. Each data set is drawn from equally often."""

    def __init__(self, sets: list[Dataset], recipe: TileRecipe, rng: np.random.Generator) -> None:
        self._recipe = recipe
        self._rng = rng
        self._woods: dict[int, list[ClearWood]] = {}  # by the side of a tile
        for side in recipe.sides_px:
            woods = [ClearWood(data, side, rng) for data in sets]
            usable = [wood for wood in woods if len(wood)]
            if usable:
                self._woods[side] = usable
        if not self._woods:
            least = min(recipe.sides_px)
            raise UserError(f"no picture has {least} × {least} px of wood without a defect")

    def batch(self, count: int, device: torch.device) -> tuple[Tensor, Tensor]:
        """Pictures (N, 3, S, S) from 0 to 1, and (N, 1, S, S) that is 1 where they are known.

        N is `count` for the least side. Larger tiles come fewer, so that every batch has about the same area.
        """
        side = int(self._rng.choice(list(self._woods)))
        least_side = min(self._woods)
        size = max(1, round(count * (least_side / side) ** 2))
        drawn = [(self._tile(side), self._hole(side)) for _ in range(size)]
        pictures = torch.from_numpy(np.stack([tile for tile, _ in drawn])).to(device)
        holes = torch.from_numpy(np.stack([hole for _, hole in drawn])).to(device)
        known = (~holes[:, None]).float()
        return pictures.permute(0, 3, 1, 2), known

    def _tile(self, side: int) -> NDArray[np.float32]:
        rng = self._rng
        augment = self._recipe.augment
        woods = self._woods[side]
        wood = woods[rng.integers(len(woods))].draw()
        if "flip" in augment:
            wood = wood[:: rng.choice([-1, 1]), :: rng.choice([-1, 1])]
        tile = as_floats(wood)
        if "rotate" in augment and rng.random() < 0.25:
            angle_deg = rng.normal(0, 4)
            zoom = rng.uniform(1.1, 1.5)
            turn = cv2.getRotationMatrix2D((side / 2, side / 2), angle_deg, zoom)
            tile = cv2.warpAffine(tile, turn, (side, side), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
        if "brightness" in augment:
            tile *= rng.uniform(0.7, 1.2)
        if "colour" in augment and rng.random() < 0.5:
            tile = cv2.transform(tile, np.diag(rng.uniform(0.8, 1.15, 3)))
        if "noise" in augment and rng.random() < 0.1:
            tile += rng.standard_normal(tile.shape, np.float32) * rng.uniform(0, 0.01)
        return tile

    def _hole(self, side: int) -> NDArray[np.bool_]:
        rng = self._rng
        shape = str(rng.choice(self._recipe.holes))
        share = rng.uniform(*self._recipe.hole_share)
        hole = SHAPES[shape](rng, side, share)
        if "edge" in self._recipe.augment and rng.random() < 0.1:  # the sheet ends inside the tile
            from_any_side = np.rot90(hole, int(rng.integers(4)))  # a view, so writing to it changes the hole
            from_any_side[: rng.integers(side // 5)] = True
        return hole
