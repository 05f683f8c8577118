"""The first stage, a cheap pass over the whole sheet: where might there be a defect?"""

from torch import Tensor, nn
from torch.nn import functional

from models.detection.layers import ConvNormAct, Residual

CELL_PX = 4  # one answer for each square of this side
MULTIPLE_PX = 16  # the sides of an input are multiples of this
FAMILIES = ("round", "long")  # separate maps keep a knot apart from a streak that runs through it


class ProposalNet(nn.Module):
    """(N, 3, H, W) relative colour (see `tone`) to logits (N, families, H / 4, W / 4)."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = ConvNormAct(3, 24, CELL_PX, CELL_PX)
        self.fine = nn.Sequential(ConvNormAct(24, 32, stride=2), ConvNormAct(32, 32))
        # Cracks and streaks are faint but long, so the context reaches further along the grain than across it.
        self.coarse = nn.Sequential(
            ConvNormAct(32, 48, stride=2),
            Residual(ConvNormAct(48, 48)),
            Residual(ConvNormAct(48, 48, dilation=(3, 2))),
            ConvNormAct(48, 32, 1),
        )
        self.merge = ConvNormAct(32, 32)
        self.head = nn.Conv2d(32, len(FAMILIES) * 4, 1)  # it works at an eighth, and answers for 2 × 2 cells
        nn.init.constant_(self.head.get_parameter("bias"), -4)  # defects are rare

    def forward(self, relative: Tensor) -> Tensor:
        fine = self.fine(self.stem(relative))
        context = functional.interpolate(self.coarse(fine), scale_factor=2)
        merged = self.merge(fine + context)
        return functional.pixel_shuffle(self.head(merged), 2)
