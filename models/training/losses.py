"""The papers' loss terms, other than the adversarial ones, by the names that recipes use."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from configs import UserError
from models.inpainting.efif.network import Efif
from models.inpainting.generator import Generator, Prediction
from models.inpainting.normalisation import TileNormalisation, masked_mean
from models.inpainting.shift import ShiftNet
from models.training.vgg import Vgg

_MARGIN = 0.05  # by which EFIF's memory should be nearer to the facts than its question is
_POOLING_LEVELS = slice(3)  # of VGG's outputs
_RELU4_3 = 3


@dataclass
class ForwardPass:
    """One batch and what the generator made of it. Pictures are normalised."""

    generator: Generator
    vgg: Vgg | None
    normalisation: TileNormalisation
    truth: Tensor  # (N, 3, S, S)
    known: Tensor  # (N, 1, S, S): 1 outside the hole
    prediction: Prediction

    @property
    def hole(self) -> Tensor:
        return 1 - self.known

    def filled(self, stage: int = -1) -> Tensor:
        """A stage's output in the hole, and the truth around it."""
        return torch.lerp(self.prediction.stages[stage].float(), self.truth, self.known)

    @cached_property
    def errors(self) -> list[Tensor]:
        """Each stage's output less the truth."""
        return [stage - self.truth for stage in self.prediction.stages]

    @cached_property
    def features(self) -> list[tuple[Tensor, Tensor]]:
        """Each VGG level of the fill, with that of the truth."""
        return list(zip(self._vgg_levels(self.filled()), self._vgg_levels(self.truth), strict=True))

    def _vgg_levels(self, normalised: Tensor) -> list[Tensor]:
        assert self.vgg
        pictures = self.normalisation.restore(normalised)
        return self.vgg(self.normalisation.transpose(pictures))  # lying as the hole and the generator's maps do

    def in_hole(self, values: Tensor) -> Tensor:
        """The mean over the hole of square maps of any size."""
        hole = functional.adaptive_avg_pool2d(self.hole, values.shape[-1])
        return masked_mean(values, hole).mean()


def _total(parts: list[Tensor]) -> Tensor:
    return torch.stack(parts).sum()


def _l1(result: ForwardPass) -> Tensor:
    return _total([error.abs().mean() for error in result.errors])


def _hole_l1(result: ForwardPass) -> Tensor:
    return _total([(error.abs() * result.hole).mean() for error in result.errors])


def _known_l1(result: ForwardPass) -> Tensor:
    return _total([(error.abs() * result.known).mean() for error in result.errors])


def _hole_l2(result: ForwardPass) -> Tensor:
    return _total([result.in_hole(error.square()) for error in result.errors])


def _psnr(result: ForwardPass) -> Tensor:
    """The log of each hole's squared error, so that quiet wood counts as much as loud."""
    by_stage = []
    for error in result.errors:
        by_tile = masked_mean(error.square(), result.hole).mean(1)
        by_stage.append((by_tile + 0.01).log().mean())
    return _total(by_stage)


def _perceptual(result: ForwardPass) -> Tensor:
    return _total([functional.l1_loss(made, true) for made, true in result.features[_POOLING_LEVELS]])


def _style(result: ForwardPass) -> Tensor:
    return _total([functional.l1_loss(_gram(made), _gram(true)) for made, true in result.features[_POOLING_LEVELS]])


def _gram(features: Tensor) -> Tensor:
    return features.flatten(2) @ features.flatten(2).mT / features[0].numel()


def _variation(result: ForwardPass) -> Tensor:
    """Total variation, over the hole and a pixel around it."""
    filled = result.filled()
    near_hole = functional.max_pool2d(result.hole, 3, 1, 1)
    down = filled.diff(dim=2).abs() * near_hole[:, :, 1:]
    across = filled.diff(dim=3).abs() * near_hole[:, :, :, 1:]
    return down.mean() + across.mean()


def _content(result: ForwardPass) -> Tensor:
    """Shift-Net's guidance: in the hole, the decoder's features should be the encoder's of the true picture."""
    if not isinstance(result.generator, ShiftNet):
        raise UserError("the content loss needs the shift network")
    with torch.no_grad():
        true = result.generator.encode(result.truth, torch.ones_like(result.known))
    errors = [made - true[int(level)] for level, made in result.prediction.intermediates.items()]
    return _total([result.in_hole(error.square()) for error in errors])


def _consistency(result: ForwardPass) -> Tensor:
    """CSA's: in the hole, the attention layer and its mirror in the decoder should give VGG's features of the truth."""
    if not isinstance(result.generator, Efif):
        raise UserError("the consistency loss needs the efif network")
    _, true = result.features[_RELU4_3]
    levels = [result.generator.to_vgg(result.prediction.intermediates[name]) for name in ("attended", "mirror")]
    return _total([result.in_hole((level - true).square()) for level in levels])


def _memory(result: ForwardPass) -> Tensor:
    if "lead" not in result.prediction.intermediates:
        raise UserError("the memory loss needs the efif network with a knowledge base")
    return (_MARGIN - result.prediction.intermediates["lead"]).relu().mean()


LOSSES: dict[str, Callable[[ForwardPass], Tensor]] = {
    "l1": _l1,
    "hole_l1": _hole_l1,
    "known_l1": _known_l1,
    "hole_l2": _hole_l2,
    "psnr": _psnr,
    "perceptual": _perceptual,
    "style": _style,
    "variation": _variation,
    "content": _content,
    "consistency": _consistency,
    "memory": _memory,
}
NEED_VGG = {"perceptual", "style", "consistency"}
