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

_MARGIN = 0.05


@dataclass
class ForwardPass:
    """One batch and what the generator made of it. Pictures are normalised."""

    generator: Generator
    vgg: Vgg | None
    normalisation: TileNormalisation
    truth: Tensor
    known: Tensor
    prediction: Prediction

    @property
    def hole(self) -> Tensor:
        return 1 - self.known

    def filled(self, stage: int = -1) -> Tensor:
        return torch.lerp(self.prediction.stages[stage].float(), self.truth, self.known)

    @cached_property
    def errors(self) -> list[Tensor]:
        return [stage - self.truth for stage in self.prediction.stages]

    @cached_property
    def features(self) -> list[tuple[Tensor, Tensor]]:
        """Each VGG level of the fill, with that of the truth."""
        assert self.vgg
        made, true = (
            self.vgg(self.normalisation.transpose(self.normalisation.restore(picture)))
            for picture in (self.filled(), self.truth)
        )
        return list(zip(made, true, strict=True))

    def in_hole(self, values: Tensor) -> Tensor:
        return masked_mean(values, functional.adaptive_avg_pool2d(self.hole, values.shape[-1])).mean()


def _total(parts: list[Tensor]) -> Tensor:
    return torch.stack(parts).sum()


def _psnr(result: ForwardPass) -> Tensor:
    """The log of each hole's squared error, so that quiet wood counts as much as loud."""
    return _total([(masked_mean(error.square(), result.hole).mean(1) + 0.01).log().mean() for error in result.errors])


def _gram(features: Tensor) -> Tensor:
    return features.flatten(2) @ features.flatten(2).mT / features[0].numel()


def _variation(result: ForwardPass) -> Tensor:
    filled, near = result.filled(), functional.max_pool2d(result.hole, 3, 1, 1)
    return _total(
        [(filled.diff(dim=axis).abs() * near.narrow(axis, 1, near.shape[axis] - 1)).mean() for axis in (2, 3)]
    )


def _content(result: ForwardPass) -> Tensor:
    if not isinstance(result.generator, ShiftNet):
        raise UserError("the content loss needs the shift network")
    with torch.no_grad():
        true = result.generator.encode(result.truth, torch.ones_like(result.known))
    return _total(
        [result.in_hole((made - true[int(level)]).square()) for level, made in result.prediction.intermediates.items()]
    )


def _consistency(result: ForwardPass) -> Tensor:
    if not isinstance(result.generator, Efif):
        raise UserError("the consistency loss needs the efif network")
    levels = [result.generator.to_vgg(result.prediction.intermediates[name]) for name in ("attended", "mirror")]
    return _total([result.in_hole((level - result.features[3][1]).square()) for level in levels])


def _memory(result: ForwardPass) -> Tensor:
    if "lead" not in result.prediction.intermediates:
        raise UserError("the memory loss needs the efif network with a knowledge base")
    return (_MARGIN - result.prediction.intermediates["lead"]).relu().mean()


LOSSES: dict[str, Callable[[ForwardPass], Tensor]] = {
    "l1": lambda result: _total([error.abs().mean() for error in result.errors]),
    "hole_l1": lambda result: _total([(error.abs() * result.hole).mean() for error in result.errors]),
    "known_l1": lambda result: _total([(error.abs() * result.known).mean() for error in result.errors]),
    "hole_l2": lambda result: _total([result.in_hole(error.square()) for error in result.errors]),
    "psnr": _psnr,
    "perceptual": lambda result: _total([functional.l1_loss(*pair) for pair in result.features[:3]]),
    "style": lambda result: _total([functional.l1_loss(_gram(a), _gram(b)) for a, b in result.features[:3]]),
    "variation": _variation,
    "content": _content,
    "consistency": _consistency,
    "memory": _memory,
}
NEED_VGG = {"perceptual", "style", "consistency"}
