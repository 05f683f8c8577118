"""Building blocks that the scan and the look share."""

from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

Pair = int | tuple[int, int]


class ConvNormAct(nn.Module):
    """Convolution, batch norm and ReLU."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: Pair = 1) -> None:
        super().__init__()
        rows, columns = (dilation, dilation) if isinstance(dilation, int) else dilation
        reach = (kernel - 1) // 2 if kernel > stride else 0
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, (reach * rows, reach * columns), dilation, bias=False)
        self.norm: nn.Module = nn.BatchNorm2d(outputs)

    def forward(self, features: Tensor) -> Tensor:
        normed: Tensor = self.norm(self.conv(features))
        return normed.relu_()


class Residual(nn.Sequential):
    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = super().forward(features)  # type: ignore[no-untyped-call]
        return features + change


def fold_norms(network: nn.Module) -> None:
    """Merges each batch norm into its convolution. The network can no longer be trained."""
    for unit in network.eval().modules():
        if isinstance(unit, ConvNormAct) and isinstance(unit.norm, nn.BatchNorm2d):
            unit.conv, unit.norm = fuse_conv_bn_eval(unit.conv, unit.norm), nn.Identity()
