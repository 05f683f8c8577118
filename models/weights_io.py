"""Between a network and the bytes that a bundle holds."""

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import nn

from configs import UserError


def dump_weights(network: nn.Module) -> bytes:
    """In half precision, which halves a bundle and changes no score."""
    state = network.state_dict().items()
    return save({name: (value.half() if value.ndim > 1 else value).cpu().contiguous() for name, value in state})


def load_weights(network: nn.Module, weights: bytes) -> None:
    try:
        network.load_state_dict(load(weights))
    except (SafetensorError, RuntimeError) as error:
        raise UserError(f"the bundle's weights are damaged or do not fit its manifest: {str(error)[:160]}") from None
    if not all(value.isfinite().all() for value in network.state_dict().values()):
        raise UserError("the bundle's weights are damaged: some are not numbers")
