"""The trainable networks by name, and what a bundle must say to rebuild one."""

from collections.abc import Callable
from typing import Any

from configs import Table, UserError, unknown
from models.inpainting.context_encoder import ContextEncoder
from models.inpainting.contextual import Contextual
from models.inpainting.efif.network import Efif
from models.inpainting.generator import Generator
from models.inpainting.global_local import GlobalLocal
from models.inpainting.llnet import LLNet
from models.inpainting.normalisation import InitialFill
from models.inpainting.residual import ResidualNet
from models.inpainting.shift import ShiftNet

NETWORKS: dict[str, Callable[..., Generator]] = {
    "llnet": LLNet,
    "shift": ShiftNet,
    "residual": ResidualNet,
    "efif": Efif,
    "context-encoder": ContextEncoder,
    "global-local": GlobalLocal,
    "contextual": Contextual,
}


class Architecture(Table):
    network: str
    shape: dict[str, Any]  # the network's arguments
    start: InitialFill

    def build(self) -> Generator:
        if self.network not in NETWORKS:
            raise UserError(unknown("network", self.network, list(NETWORKS)))
        try:
            return NETWORKS[self.network](**self.shape)
        except TypeError as error:
            raise UserError(f"the shape does not fit the network {self.network}: {error}") from None
