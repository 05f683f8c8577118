"""The papers' loss terms, other than the adversarial ones, by the names that recipes use."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from configs import UserError
from models.inpainting.efif.network import Efif
from models.inpainting.framing import Frame, masked_mean
from models.inpainting.generator import Generator, Guess
from models.inpainting.shift import ShiftNet
from models.training.vgg import Vgg

_MARGIN = 0.05


@dataclass
class Attempt:
    """One batch and what the generator made of it. Pictures are framed."""

    generator: Generator
    vgg: Vgg | None
    frame: Frame
    truth: Tensor
    known: Tensor
    guess: Guess

    @property
    def hole(self) -> Tensor:
        return 1 - self.known

    def filled(self, stage: int = -1) -> Tensor:
        return torch.lerp(self.guess.stages[stage].float(), self.truth, self.known)

    @cached_property
    def errors(self) -> list[Tensor]:
        return [stage - self.truth for stage in self.guess.stages]

    @cached_property
    def features(self) -> list[tuple[Tensor, Tensor]]:
        """Each VGG level of the fill, with that of the truth."""
        assert self.vgg
        made, true = (self.vgg(self.frame.turn(self.frame.leave(picture))) for picture in (self.filled(), self.truth))
        return list(zip(made, true, strict=True))

    def in_hole(self, values: Tensor) -> Tensor:
        return masked_mean(values, functional.adaptive_avg_pool2d(self.hole, values.shape[-1])).mean()


def _total(parts: list[Tensor]) -> Tensor:
    return torch.stack(parts).sum()


def _psnr(attempt: Attempt) -> Tensor:
    """The log of each hole's squared error, so that quiet wood counts as much as loud."""
    return _total([(masked_mean(error.square(), attempt.hole).mean(1) + 0.01).log().mean() for error in attempt.errors])


def _gram(features: Tensor) -> Tensor:
    return features.flatten(2) @ features.flatten(2).mT / features[0].numel()


def _variation(attempt: Attempt) -> Tensor:
    filled, near = attempt.filled(), functional.max_pool2d(attempt.hole, 3, 1, 1)
    return _total(
        [(filled.diff(dim=axis).abs() * near.narrow(axis, 1, near.shape[axis] - 1)).mean() for axis in (2, 3)]
    )


def _content(attempt: Attempt) -> Tensor:
    if not isinstance(attempt.generator, ShiftNet):
        raise UserError("the content loss needs the shift network")
    with torch.no_grad():
        true = attempt.generator.encode(attempt.truth, torch.ones_like(attempt.known))
    return _total([attempt.in_hole((made - true[int(level)]).square()) for level, made in attempt.guess.inner.items()])


def _consistency(attempt: Attempt) -> Tensor:
    if not isinstance(attempt.generator, Efif):
        raise UserError("the consistency loss needs the efif network")
    levels = [attempt.generator.to_vgg(attempt.guess.inner[name]) for name in ("attended", "mirror")]
    return _total([attempt.in_hole((level - attempt.features[3][1]).square()) for level in levels])


def _memory(attempt: Attempt) -> Tensor:
    if "lead" not in attempt.guess.inner:
        raise UserError("the memory loss needs the efif network with a knowledge base")
    return (_MARGIN - attempt.guess.inner["lead"]).relu().mean()


LOSSES: dict[str, Callable[[Attempt], Tensor]] = {
    "l1": lambda attempt: _total([error.abs().mean() for error in attempt.errors]),
    "hole_l1": lambda attempt: _total([(error.abs() * attempt.hole).mean() for error in attempt.errors]),
    "known_l1": lambda attempt: _total([(error.abs() * attempt.known).mean() for error in attempt.errors]),
    "hole_l2": lambda attempt: _total([attempt.in_hole(error.square()) for error in attempt.errors]),
    "psnr": _psnr,
    "perceptual": lambda attempt: _total([functional.l1_loss(*pair) for pair in attempt.features[:3]]),
    "style": lambda attempt: _total([functional.l1_loss(_gram(a), _gram(b)) for a, b in attempt.features[:3]]),
    "variation": _variation,
    "content": _content,
    "consistency": _consistency,
    "memory": _memory,
}
NEED_VGG = {"perceptual", "style", "consistency"}
