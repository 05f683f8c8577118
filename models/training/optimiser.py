"""One optimiser and schedule for every network."""

import torch
from torch import Tensor, nn

from configs import UserError

_WARM_UP = 0.02  # of the run
_HOLD = 0.3  # the rate falls in a line from here to the end
_MOMENTUM = 0.95
_MOST_GRADIENT_NORM = 5
_ADAM_STEP_RMS = 0.2  # Muon's step is scaled to this, so that one rate serves both
_NARROWEST_INNER = 16  # channels


class Optimiser:
    """Muon for the inner convolutions and AdamW for the rest.

    Muon makes each update orthogonal, which gets more from a short run than Adam does. torch's own takes only
    matrices and works in bfloat16, which most CPUs emulate slowly.
    """

    def __init__(self, network: nn.Module, rate: float, weight_decay: float, muon: bool) -> None:
        self._rate = rate
        self._weight_decay = weight_decay
        self._parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
        for_muon = filter(_is_inner, self._parameters) if muon else []
        self._momenta: dict[Tensor, Tensor] = {weight: torch.zeros_like(weight) for weight in for_muon}
        others = [parameter for parameter in self._parameters if parameter not in self._momenta]
        self._adam = torch.optim.AdamW(others, rate, betas=(0.9, 0.99), weight_decay=0, fused=True)

    def step(self, loss: Tensor, progress: float) -> None:
        """`progress` runs from 0 to 1 over the run."""
        if not loss.isfinite():
            raise UserError("training diverged: lower the recipe's rate")
        warming = (progress + 1e-4) / _WARM_UP
        cooling = (1 - progress) / (1 - _HOLD)
        rate = self._rate * min(warming, 1, cooling)
        for parameter in self._parameters:
            parameter.grad = None
        loss.backward()
        nn.utils.clip_grad_norm_(self._parameters, _MOST_GRADIENT_NORM)
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        self._muon_step(rate)

    @torch.no_grad()
    def _muon_step(self, rate: float) -> None:
        for weight, momentum in self._momenta.items():
            if weight.grad is None:
                continue
            momentum.lerp_(weight.grad, 1 - _MOMENTUM)
            nesterov = weight.grad.lerp(momentum, _MOMENTUM)
            update = _orthogonal(nesterov.flatten(1))
            size = _ADAM_STEP_RMS * max(update.shape) ** 0.5
            weight.mul_(1 - rate * self._weight_decay)
            weight.sub_(update.reshape(weight.shape), alpha=rate * size)

    def state(self) -> dict[str, Tensor]:
        """Flat, so that it fits in safetensors."""
        adam = self._adam.state_dict()["state"]
        state = {f"adam.{index}.{key}": value for index, slots in adam.items() for key, value in slots.items()}
        return state | {f"muon.{index}": momentum for index, momentum in enumerate(self._momenta.values())}

    def restore(self, state: dict[str, Tensor]) -> None:
        """The reverse of `state`. Other keys are ignored."""
        for index, momentum in enumerate(self._momenta.values()):
            momentum.copy_(state[f"muon.{index}"])
        parameters = self._adam.param_groups[0]["params"]
        adam = self._adam.state_dict()
        for name, slot in state.items():
            if not name.startswith("adam."):
                continue
            _, number, key = name.split(".")
            if key != "step":  # the fused step reads memory in order, so each slot needs its parameter's layout
                slot = torch.empty_like(parameters[int(number)]).copy_(slot)
            adam["state"].setdefault(int(number), {})[key] = slot
        self._adam.load_state_dict(adam)


def _is_inner(weight: Tensor) -> bool:
    return weight.ndim == 4 and min(weight.shape[:2]) >= _NARROWEST_INNER


def _orthogonal(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which take every singular value close to 1."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = (matrix.T if tall else matrix) / (matrix.norm() + 1e-9)
    for _ in range(5):
        gram = x @ x.T
        # Muon's quintic: x becomes 3.4445 x + (-4.775 G + 2.0315 G²) x.
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        x = torch.addmm(x, polynomial, x, beta=3.4445)
    return x.T if tall else x
