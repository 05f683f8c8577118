"""Building blocks that the proposal network and the classifier share."""

from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

Pair = int | tuple[int, int]


class ConvNormAct(nn.Module):
    """Convolution, batch norm and ReLU: (N, inputs, H, W) to (N, outputs, H / stride, W / stride)."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: Pair = 1) -> None:
        super().__init__()
        rows, columns = (dilation, dilation) if isinstance(dilation, int) else dilation
        reach = (kernel - 1) // 2 if kernel > stride else 0  # patches that do not overlap need no padding
        padding = (reach * rows, reach * columns)
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, bias=False)
        self.norm: nn.Module = nn.BatchNorm2d(outputs)

    def forward(self, features: Tensor) -> Tensor:
        normed: Tensor = self.norm(self.conv(features))
        return normed.relu_()


class Residual(nn.Sequential):
    """Adds its layers' output to their input, so they must keep its shape."""

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = super().forward(features)  # type: ignore[no-untyped-call]
        return features + change


def fold_norms(network: nn.Module) -> None:
    """Merges each batch norm into its convolution. The network can no longer be trained."""
    for layer in network.eval().modules():
        if isinstance(layer, ConvNormAct) and isinstance(layer.norm, nn.BatchNorm2d):
            layer.conv = fuse_conv_bn_eval(layer.conv, layer.norm)
            layer.norm = nn.Identity()
