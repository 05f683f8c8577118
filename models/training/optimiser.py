"""One optimiser and schedule for every network."""

import torch
from torch import Tensor, nn

from configs import UserError

_WARM_UP = 0.02  # of the run
_HOLD = 0.3  # the rate falls in a line from here to the end
_MOMENTUM = 0.95


class Optimiser:
    """Muon for the inner convolutions and AdamW for the rest.

    Muon makes each update orthogonal, which gets more from a short run than Adam does. torch's own takes only
    matrices and works in bfloat16, which most CPUs emulate slowly.
    """

    def __init__(self, network: nn.Module, rate: float, weight_decay: float, muon: bool) -> None:
        self._rate, self._weight_decay = rate, weight_decay
        self._parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
        self._momenta = {weight: torch.zeros_like(weight) for weight in self._parameters if muon and _is_inner(weight)}
        others = [parameter for parameter in self._parameters if parameter not in self._momenta]
        self._adam = torch.optim.AdamW(others, rate, betas=(0.9, 0.99), weight_decay=0, fused=True)

    def step(self, loss: Tensor, progress: float) -> None:
        """`progress` runs from 0 to 1 over the run."""
        if not loss.isfinite():
            raise UserError("training diverged: lower the recipe's rate")
        rate = self._rate * min((progress + 1e-4) / _WARM_UP, 1, (1 - progress) / (1 - _HOLD))
        for parameter in self._parameters:
            parameter.grad = None
        loss.backward()
        nn.utils.clip_grad_norm_(self._parameters, 5)
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        with torch.no_grad():
            for weight, momentum in self._momenta.items():
                if weight.grad is not None:
                    momentum.lerp_(weight.grad, 1 - _MOMENTUM)
                    update = _orthogonal(weight.grad.lerp(momentum, _MOMENTUM).flatten(1))
                    size = 0.2 * max(update.shape) ** 0.5  # as large as Adam's step, so that one rate serves both
                    weight.mul_(1 - rate * self._weight_decay).sub_(update.reshape(weight.shape), alpha=rate * size)

    def state(self) -> dict[str, Tensor]:
        """Flat, so that it fits in safetensors."""
        adam = self._adam.state_dict()["state"]
        state = {f"adam.{index}.{key}": value for index, slots in adam.items() for key, value in slots.items()}
        return state | {f"muon.{index}": momentum for index, momentum in enumerate(self._momenta.values())}

    def restore(self, state: dict[str, Tensor]) -> None:
        for index, momentum in enumerate(self._momenta.values()):
            momentum.copy_(state[f"muon.{index}"])
        others, adam = self._adam.param_groups[0]["params"], self._adam.state_dict()
        for name in (name for name in state if name.startswith("adam.")):
            _, number, key = name.split(".")
            # The fused step reads memory in order, so each slot needs its parameter's layout.
            slot = state[name] if key == "step" else torch.empty_like(others[int(number)]).copy_(state[name])
            adam["state"].setdefault(int(number), {})[key] = slot
        self._adam.load_state_dict(adam)


def _is_inner(weight: Tensor) -> bool:
    return weight.ndim == 4 and min(weight.shape[:2]) >= 16


def _orthogonal(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which take every singular value close to 1."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = (matrix.T if tall else matrix) / (matrix.norm() + 1e-9)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.T if tall else x
