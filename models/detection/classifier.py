"""The close look at one candidate: what is it, and which pixels does it cover?"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.detection.layers import ConvNormAct, Residual
from models.detection.region import Box
from models.detection.tone import relative

VIEW_PX = 64
FEATURES = 160
_LEAST_WINDOW_PX = 44


def window_around(box: Box) -> Box:
    """The box with context on every side. Each axis is sized alone, so a long crack is squeezed along its length."""
    across, along = (math.ceil(max(_LEAST_WINDOW_PX - side, side / 2 + 14) / 2) for side in (box.width, box.height))
    return Box(box.left - across, box.top - along, box.right + across, box.bottom + along)


def view(picture: Tensor, colour: Tensor, window: Box) -> Tensor:
    """A window of an (H, W, 3) picture as (64, 64, 3) relative colour. Beyond the picture lies plain wood."""
    seen = window.meet(Box(0, 0, picture.shape[1], picture.shape[0]))
    canvas = wood = relative(picture[seen.slices], colour)
    if seen != window:
        canvas = colour.new_zeros(window.height, window.width, 3)
        canvas[seen.within(window).slices] = wood
    shrinks = max(window.width, window.height) > VIEW_PX
    scaled = functional.interpolate(canvas.permute(2, 0, 1)[None], (VIEW_PX,) * 2, mode="bilinear", antialias=shrinks)
    return scaled[0].permute(1, 2, 0)


def box_geometry(box: Box, family: int) -> list[float]:
    """What a view does not show: how it was scaled, how much of it the candidate fills, and which map found it."""
    window = window_around(box)
    scales = [math.log(side / VIEW_PX) for side in (window.width, window.height)]
    return [*scales, 2 * box.width / window.width - 1, 2 * box.height / window.height - 1, 2.0 * family - 1]


class ClassifierNet(nn.Module):
    """Views and their hints to class logits (background first), mask logits at half the size, and features."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.stem = ConvNormAct(3, 24, 4, 2)
        self.hint = nn.Linear(5, 24)
        # Which pixels belong to the candidate depends on where they lie, as a neighbour may share the view.
        self.place = nn.Parameter(torch.zeros(1, 24, VIEW_PX // 2, VIEW_PX // 2))
        self.at_32 = ConvNormAct(24, 24)
        self.at_16 = nn.Sequential(ConvNormAct(24, 48, stride=2), Residual(ConvNormAct(48, 48)))
        self.at_8 = nn.Sequential(ConvNormAct(48, 80, stride=2), Residual(ConvNormAct(80, 80), ConvNormAct(80, 80)))
        self.at_4 = nn.Sequential(ConvNormAct(80, 128, stride=2), Residual(ConvNormAct(128, 128)))
        self.summary = nn.Sequential(
            ConvNormAct(128, 48, 1), ConvNormAct(48, FEATURES, 4, 4), nn.Flatten(), nn.Dropout(0.1)
        )
        self.kind = nn.Linear(FEATURES, classes)
        self.up_4, self.up_8, self.up_16 = ConvNormAct(128, 80, 1), ConvNormAct(80, 48, 1), ConvNormAct(48, 24)
        self.mask = nn.Sequential(ConvNormAct(24, 8), nn.Conv2d(8, 1, 1))

    def forward(self, views: Tensor, hints: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        at_32 = self.at_32(self.stem(views) + self.hint(hints)[..., None, None] + self.place)
        at_16 = self.at_16(at_32)
        at_8 = self.at_8(at_16)
        at_4 = self.at_4(at_8)
        rising = at_4
        for unit, skip in (self.up_4, at_8), (self.up_8, at_16), (self.up_16, at_32):
            rising = skip + functional.interpolate(unit(rising), scale_factor=2)
        features = self.summary(at_4)
        return self.kind(features), self.mask(rising), features
