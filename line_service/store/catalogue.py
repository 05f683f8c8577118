"""The config's products, with what people have chosen since laid over them."""

from collections import OrderedDict

from configs import UserError, unknown
from line_service.config.product import Blobs, Product
from line_service.config.settings import Settings
from line_service.domain.base import digest
from line_service.store import state, stock
from line_service.store.database import Database, connect

_REMEMBERED = 16  # products that sheets in hand may still refer to


class Catalogue:
    """Each state of a product is known by its hash. `key` is that of the one that the line runs now."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self.settings = settings
        self.database = database
        self._built: dict[str, Product] = {}
        self._blobs: Blobs = {}
        for name in settings.products:  # all now, so that no change of product can fail
            self._built[name], blobs = settings.build_product(name)
            self._blobs |= blobs
        self.by_key: OrderedDict[str, Product] = OrderedDict()
        self.choices = state.Choices(revision=-1)
        self.key = ""
        self.refresh()

    @classmethod
    def open(cls, settings: Settings) -> "Catalogue":
        """For a command, which may run before the line ever has."""
        return cls(settings, connect(settings.data_dir, create=True))

    @property
    def current(self) -> Product:
        return self.by_key[self.key]

    def refresh(self) -> bool:
        """Returns whether anything was chosen since the last call."""
        choices = state.read(self.database, state.Choices)
        if choices == self.choices:
            return False
        self.choices = choices
        product = self.product(choices.product if choices.product in self._built else self.settings.first_product)
        self.key = digest(product.model_dump_json().encode())
        self.by_key[self.key] = product
        self.by_key.move_to_end(self.key)
        return True

    def forget_all_but(self, in_use: set[str]) -> None:
        for key in list(self.by_key)[:-_REMEMBERED]:
            if key not in in_use:
                del self.by_key[key]

    def product(self, name: str | None) -> Product:
        """With its promoted detector, its shadow and its strips. With no name, the current one."""
        name = name or self.current.name
        if name not in self._built:
            raise UserError(unknown("product", name, list(self._built)))
        product = self._built[name]
        promoted = self.choices.detectors.get(name)
        own_stock = self.settings.products[name].stock
        chosen = {
            "detector": promoted[-1] if promoted else product.detector,
            "shadow": self.choices.shadows.get(name),
            "strips": {row["id"]: row["blob"] for row in stock.loaded(self.database) if row["stock"] == own_stock},
        }
        return product.model_copy(update=chosen)

    def content(self, key: str) -> bytes:
        """Empty if there is none by that hash."""
        if key in self.by_key:
            return self.by_key[key].model_dump_json().encode()
        return self._blobs.get(key) or state.get_blob(self.database, key) or b""
