"""Between a network and the bytes that a bundle holds."""

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import nn

from configs import UserError


def dump_weights(network: nn.Module) -> bytes:
    """Matrices and kernels go in half precision, which halves a bundle and changes no score."""
    stored = {}
    for name, value in network.state_dict().items():
        narrowed = value.half() if value.ndim > 1 else value
        stored[name] = narrowed.cpu().contiguous()
    return save(stored)


def load_weights(network: nn.Module, weights: bytes, source: str = "the bundle") -> None:
    """Refuses weights that are damaged, in a message that names `source`."""
    try:
        network.load_state_dict(load(weights))
    except (SafetensorError, RuntimeError) as error:
        cause = str(error)[:160]  # torch lists every layer
        raise UserError(f"the weights of {source} are damaged or do not fit its manifest: {cause}") from None
    if not all(value.isfinite().all() for value in network.state_dict().values()):
        raise UserError(f"the weights of {source} are damaged: some are not numbers")
