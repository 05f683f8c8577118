"""Plans stored sheets again under another recipe. Nothing is changed."""

from pathlib import Path

import configs
from configs import UserError
from line_service.config.dies import Patcher
from line_service.config.recipe import Recipe
from line_service.domain.plan import Findings, Geometry
from line_service.domain.record import Record
from line_service.grading.movement import Movement, movement
from line_service.grading.verdict import UNGRADED_KINDS, judge
from line_service.store import sheets
from line_service.store.database import connect


def regrade(data_dir: Path, recipe: Recipe, patcher: Patcher | None, product: str | None, count: int) -> Movement:
    """Of the last `count` sheets, those that were inspected. With no `patcher`, each has the dies that it had."""
    shipped = {each.id: each for each in map(Patcher.load, configs.shipped("dies"))}
    pairs = (
        (
            sheet,
            Record.of(
                judge(_findings(sheet, geometry), recipe, patcher or _own(sheet, shipped)), sheet_id=sheet.sheet_id
            ),
        )
        for sheet in sheets.latest(connect(data_dir), count)
        if product in (None, sheet.product) and (geometry := sheet.geometry)
    )
    table = movement(pairs)
    if not table["now"]:
        raise UserError("no inspected sheets to regrade")
    return table


def _own(sheet: Record, shipped: dict[str, Patcher]) -> Patcher:
    if patcher := shipped.get(sheet.made_with["dies_id"]):
        return patcher
    raise UserError(f"sheet {sheet.sheet_id} was planned with dies of your own: name their file with --dies")


def _findings(sheet: Record, geometry: Geometry) -> Findings:
    """A doubt stands, unless it came only from what the old recipe did not name."""
    doubts = [doubt for doubt in sheet.doubts if doubt.reason not in UNGRADED_KINDS.values()]
    return Findings(geometry=geometry, defects=sheet.defects, doubts=doubts)
