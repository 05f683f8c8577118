"""The trainable networks by name, and what a bundle must say to rebuild one."""

from collections.abc import Callable
from typing import Any

from configs import Table, UserError, unknown
from models.bundle import Bundle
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
    """The `settings` of an inpainter's manifest: all that is needed to build its network."""

    network: str
    shape: dict[str, Any]  # the network's arguments
    start: InitialFill

    @staticmethod
    def of(bundle: Bundle) -> "Architecture":
        return Architecture.check(bundle.manifest.settings, f"the manifest of {bundle.source}")

    def build(self) -> Generator:
        """With random weights."""
        if self.network not in NETWORKS:
            raise UserError(unknown("network", self.network, list(NETWORKS)))
        try:
            return NETWORKS[self.network](**self.shape)
        except (TypeError, ValueError, IndexError, RuntimeError) as error:  # a person chose its arguments
            raise UserError(f"the shape does not fit the network {self.network}: {error}") from None
