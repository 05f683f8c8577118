"""Shows which detectors a line uses, and takes one off it. None of this loads a model, or needs the extra `train`."""

from typing import NamedTuple

from configs import UserError
from line_service.config.product import Product
from line_service.config.settings import Settings
from line_service.store import sheets, state
from line_service.store.catalogue import Catalogue

_SHADOWED_SHEETS = 1000


class ShadowTally(NamedTuple):
    """How a shadow detector has differed from the running one."""

    sheets: int
    graded_otherwise: int
    more_punches: int


def model_status(settings: Settings) -> list[tuple[Product, ShadowTally]]:
    """Each product, and how its shadow has done on the latest sheets."""
    catalogue = Catalogue.open(settings)
    latest = list(sheets.latest(catalogue.database, _SHADOWED_SHEETS))
    status = []
    for product in map(catalogue.product, settings.products):
        own = (product.shadow or "")[:12]
        pairs = [(sheet, sheet.shadow) for sheet in latest if sheet.shadow and sheet.shadow.detector == own]
        tally = ShadowTally(
            sheets=len(pairs),
            graded_otherwise=sum(sheet.grade_after != shadow.grade_after for sheet, shadow in pairs),
            more_punches=sum(shadow.punches - len(sheet.patches) for sheet, shadow in pairs),
        )
        status.append((product, tally))
    return status


def roll_back(settings: Settings, product: str | None) -> Product:
    """Returns the product as it now is."""
    catalogue = Catalogue.open(settings)
    name = catalogue.product(product).name
    with state.choosing(catalogue.database, f"Detector rolled back for {name}") as choices:
        if not choices.detectors.get(name):
            raise UserError(f"{name} already uses the config's own detector")
        choices.detectors[name].pop()
    catalogue.refresh()
    return catalogue.product(name)


def stop_shadow(settings: Settings, product: str | None) -> None:
    catalogue = Catalogue.open(settings)
    name = catalogue.product(product).name
    with state.choosing(catalogue.database, f"Shadow detector stopped for {name}") as choices:
        choices.shadows.pop(name, None)
