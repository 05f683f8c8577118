"""The globally and locally consistent network, GL (Iizuka et al. 2017). Its two critics are in its recipe."""

from torch import Tensor, nn

from models.inpainting.generator import Generator, Prediction, activated, same, scaled_down, stacked, up


def encoder(width: int) -> nn.Sequential:
    """To a quarter of the size, at four times the width."""
    layers = activated(
        nn.Conv2d(4, width, 5, padding=2),
        nn.Conv2d(width, 2 * width, 3, stride=2, padding=1),
        same(2 * width, 2 * width),
        nn.Conv2d(2 * width, 4 * width, 3, stride=2, padding=1),
        same(4 * width, 4 * width),
        same(4 * width, 4 * width),
    )
    return _kaiming_initialised(layers)


def dilated(width: int) -> nn.Sequential:
    """Widens the view of the encoder's output, and keeps its shape."""
    layers = [same(4 * width, 4 * width, dilation) for dilation in (2, 4, 8, 16)]
    return _kaiming_initialised(activated(*layers))


def decoder(inputs: int, width: int) -> nn.Sequential:
    """From a quarter of the size to a full-size RGB correction."""
    layers = activated(
        same(inputs, 4 * width),
        same(4 * width, 4 * width),
        up(4 * width, 2 * width),
        same(2 * width, 2 * width),
        up(2 * width, width),
        same(width, width // 2),
    )
    return nn.Sequential(_kaiming_initialised(layers), scaled_down(same(width // 2, 3)), nn.Tanh())


def _kaiming_initialised(stack: nn.Sequential) -> nn.Sequential:
    """With no skips and no normalisation, torch's default weights let the signal fade out in so deep a stack."""
    convolutions = list(stack)[::2]
    for layer in convolutions:
        nn.init.kaiming_normal_(layer.get_parameter("weight"), 0.2)
    return stack


class GlobalLocal(Generator):
    """An encoder, dilated convolutions and a decoder, with no skips. See `Generator` for shapes."""

    multiple_px = 4

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(encoder(width), dilated(width), decoder(4 * width, width))

    def forward(self, start: Tensor, known: Tensor, colour: Tensor) -> Prediction:
        correction = self.layers(stacked(start, known))
        return Prediction([start + correction], {})
