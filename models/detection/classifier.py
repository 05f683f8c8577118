"""The second stage, on one candidate: what is it, and which pixels does it cover?"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.detection.layers import ConvNormAct, Residual
from models.detection.region import Box
from models.detection.tone import relative

VIEW_PX = 64
MASK_PX = VIEW_PX // 2
FEATURES = 160
GEOMETRY_VALUES = 5  # that `box_geometry` gives
_LEAST_WINDOW_PX = 44
_CONTEXT_PX = 14  # a window is half as large again as its box, and this much more


def window_around(box: Box) -> Box:
    """The box with context on every side. Each axis is sized alone, so a long crack is squeezed along its length."""
    across = _margin_px(box.width)
    along = _margin_px(box.height)
    return Box(box.left - across, box.top - along, box.right + across, box.bottom + along)


def _margin_px(side_px: int) -> int:
    both_sides_px = max(_LEAST_WINDOW_PX - side_px, side_px / 2 + _CONTEXT_PX)
    return math.ceil(both_sides_px / 2)


def view(picture: Tensor, colour: Tensor, window: Box) -> Tensor:
    """A window of an (H, W, 3) picture as (64, 64, 3) relative colour. Beyond the picture lies plain wood."""
    seen = window.meet(Box(0, 0, picture.shape[1], picture.shape[0]))
    wood = relative(picture[seen.slices], colour)
    if seen == window:
        canvas = wood
    else:
        canvas = colour.new_zeros(window.height, window.width, 3)
        canvas[seen.within(window).slices] = wood
    shrinks = max(window.width, window.height) > VIEW_PX
    batch = canvas.permute(2, 0, 1)[None]
    scaled = functional.interpolate(batch, (VIEW_PX, VIEW_PX), mode="bilinear", antialias=shrinks)
    return scaled[0].permute(1, 2, 0)


def box_geometry(box: Box, family: int) -> list[float]:
    """What a view does not show: how it was scaled, how much of it the candidate fills, and which map found it."""
    window = window_around(box)
    log_scales = [math.log(window.width / VIEW_PX), math.log(window.height / VIEW_PX)]
    shares = [box.width / window.width, box.height / window.height]
    centred = [2.0 * value - 1 for value in (*shares, family)]  # from -1 to 1
    return log_scales + centred


class ClassifierNet(nn.Module):
    """Names and outlines candidates.

    Takes views (N, 3, 64, 64) and their `box_geometry` (N, 5). Gives class logits (N, classes) with the background
    first, mask logits (N, 1, 32, 32), and features (N, FEATURES). A layer's number is the side of the map it works on.
    """

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.stem = ConvNormAct(3, 24, 4, 2)
        self.hint = nn.Linear(GEOMETRY_VALUES, 24)  # embeds the geometry
        # Which pixels belong to the candidate depends on where they lie, as a neighbour may share the view.
        self.place = nn.Parameter(torch.zeros(1, 24, MASK_PX, MASK_PX))
        self.at_32 = ConvNormAct(24, 24)
        self.at_16 = nn.Sequential(ConvNormAct(24, 48, stride=2), Residual(ConvNormAct(48, 48)))
        self.at_8 = nn.Sequential(ConvNormAct(48, 80, stride=2), Residual(ConvNormAct(80, 80), ConvNormAct(80, 80)))
        self.at_4 = nn.Sequential(ConvNormAct(80, 128, stride=2), Residual(ConvNormAct(128, 128)))
        self.summary = nn.Sequential(
            ConvNormAct(128, 48, 1), ConvNormAct(48, FEATURES, 4, 4), nn.Flatten(), nn.Dropout(0.1)
        )
        self.kind = nn.Linear(FEATURES, classes)
        self.up_4 = ConvNormAct(128, 80, 1)
        self.up_8 = ConvNormAct(80, 48, 1)
        self.up_16 = ConvNormAct(48, 24)
        self.mask = nn.Sequential(ConvNormAct(24, 8), nn.Conv2d(8, 1, 1))

    def forward(self, views: Tensor, geometry: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        embedded_geometry = self.hint(geometry)[..., None, None]
        at_32 = self.at_32(self.stem(views) + embedded_geometry + self.place)
        at_16 = self.at_16(at_32)
        at_8 = self.at_8(at_16)
        at_4 = self.at_4(at_8)
        decoded_8 = at_8 + functional.interpolate(self.up_4(at_4), scale_factor=2)
        decoded_16 = at_16 + functional.interpolate(self.up_8(decoded_8), scale_factor=2)
        decoded_32 = at_32 + functional.interpolate(self.up_16(decoded_16), scale_factor=2)
        features = self.summary(at_4)
        return self.kind(features), self.mask(decoded_32), features
