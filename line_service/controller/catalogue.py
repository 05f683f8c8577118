"""The config's products, with what people have chosen since laid over them."""

import sqlite3
from collections import OrderedDict

from configs import UserError, unknown
from line_service.product import Blobs, Product, digest
from line_service.settings import Settings
from line_service.store import state, stock

_REMEMBERED = 16  # products that sheets in hand may still refer to


class Catalogue:
    def __init__(self, settings: Settings, database: sqlite3.Connection) -> None:
        self._settings, self._database = settings, database
        self._built: dict[str, Product] = {}
        self._blobs: Blobs = {}
        for name, product in settings.products.items():  # all now, so that no change of product can fail
            self._built[name], blobs = Product.build(name, product, settings.camera.calibrated())
            self._blobs |= blobs
        self.by_key: OrderedDict[str, Product] = OrderedDict()
        self.choices, self.key = state.Choices(revision=-1), ""
        self.refresh()

    @property
    def current(self) -> Product:
        return self.by_key[self.key]

    def refresh(self) -> bool:
        """Returns whether anything was chosen since the last call."""
        if (choices := state.read(self._database, state.Choices)) == self.choices:
            return False
        self.choices = choices
        product = self.product(
            choices.product if choices.product in self._built else self._settings.product or next(iter(self._built))
        )
        self.key = digest(product.model_dump_json().encode())
        self.by_key[self.key] = product
        self.by_key.move_to_end(self.key)
        return True

    def forget_all_but(self, in_use: set[str]) -> None:
        for key in list(self.by_key)[:-_REMEMBERED]:
            if key not in in_use:
                del self.by_key[key]

    def product(self, name: str | None) -> Product:
        name = name or self.current.name
        if name not in self._built:
            raise UserError(unknown("product", name, list(self._built)))
        product, own_stock = self._built[name], self._settings.products[name].stock
        chosen = {
            "detector": [product.detector, *self.choices.detectors.get(name, [])][-1],
            "shadow": self.choices.shadows.get(name),
            "strips": {row["id"]: row["blob"] for row in stock.loaded(self._database) if row["stock"] == own_stock},
        }
        return product.model_copy(update=chosen)

    def content(self, key: str) -> bytes:
        """Empty if there is none by that hash."""
        if key in self.by_key:
            return self.by_key[key].model_dump_json().encode()
        return self._blobs.get(key) or state.get_blob(self._database, key) or b""
