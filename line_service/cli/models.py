"""Commands that put a detector on the line, and take it off again."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from configs import UserError
from line_service.cli.common import Config, Data, Json, Renames, conclude, group, print_table, renames

if TYPE_CHECKING:
    import sqlite3

    from line_service.controller.catalogue import Catalogue
    from line_service.product import Product
    from line_service.settings import Settings

app = group("Prove, promote and roll back detectors. The line follows between sheets.")

Candidate = Annotated[str, typer.Argument(metavar="BUNDLE")]
ProductName = Annotated[str | None, typer.Option(help="By default, the current one.")]
TestScale = Annotated[float | None, typer.Option(min=0.02, max=3, help="Of the test set. By default, the camera's.")]


def _open(config: str, product: str | None) -> "tuple[Settings, sqlite3.Connection, Catalogue, Product]":
    from line_service.controller.catalogue import Catalogue
    from line_service.settings import load_settings
    from line_service.store.database import connect

    settings = load_settings(config)
    catalogue = Catalogue(settings, database := connect(settings.data_dir, create=True))
    return settings, database, catalogue, catalogue.product(product)


def _scores(
    bundle: str,
    catalogue: "Catalogue",
    product: "Product",
    data: list[Path] | None,
    rename: list[str] | None,
    mm_per_px: float | None,
) -> dict[str, dict[str, float]]:
    from line_service.retraining.prove import check_sound, scores_on
    from models.bundle import Bundle

    both = {"running": Bundle.unpack(catalogue.content(product.detector)), "candidate": Bundle.open(bundle, "detector")}
    check_sound(both["candidate"], product)
    scale = mm_per_px or product.calibration.mm_per_px
    return {name: scores_on(each, data, renames(rename), scale) for name, each in both.items()} if data else {}


@app.command()
def compare(
    bundle: Candidate,
    config: Config,
    data: Annotated[list[Path] | None, typer.Option(help="A labelled test set.")] = None,
    product: ProductName = None,
    mm_per_px: TestScale = None,
    rename: Renames = None,
    as_json: Json = False,
) -> None:
    """Compare a candidate with the running detector: on a test set, and on stored sheets."""
    from line_service.grading.regrade import movement
    from line_service.retraining.collect import kept_sheets
    from line_service.retraining.prove import replay
    from line_service.store.pictures import Keep
    from models.bundle import Bundle

    settings, database, catalogue, chosen = _open(config, product)
    scores = _scores(bundle, catalogue, chosen, data, rename, mm_per_px)
    stored = kept_sheets(database, settings.data_dir, Keep.RECENT)
    moves = movement(replay(chosen, catalogue.content(chosen.detector), Bundle.open(bundle, "detector"), stored))
    table = {
        "running": {**scores.get("running", {}), **moves["now"]},
        "candidate": {**scores.get("candidate", {}), **moves["then"]},
    }
    if not table["running"]:
        raise UserError("nothing to compare on: give --data, or let the line store some sheets")
    conclude(table, True) if as_json else print_table(table)


@app.command()
def promote(
    bundle: Candidate,
    config: Config,
    data: Data,
    product: ProductName = None,
    mm_per_px: TestScale = None,
    rename: Renames = None,
) -> None:
    """Put a detector on the line, unless it is damaged, mismatched, or worse on the test set."""
    from line_service.retraining.prove import worse_in
    from line_service.store.state import choosing, put_blob
    from models.bundle import Bundle

    _, database, catalogue, chosen = _open(config, product)
    print_table(scores := _scores(bundle, catalogue, chosen, data, rename, mm_per_px))
    if falls := worse_in(scores["candidate"], scores["running"]):
        raise UserError(f"{bundle} is worse than the running detector: {', '.join(falls)}")
    with choosing(database, f"Detector promoted for {chosen.name}") as choices:
        choices.detectors.setdefault(chosen.name, []).append(
            key := put_blob(database, Bundle.open(bundle, "detector").pack())
        )
        choices.shadows.pop(chosen.name, None)
    print(f"{chosen.name} now uses the detector {key[:12]}")


@app.command()
def rollback(config: Config, product: ProductName = None) -> None:
    """Go back to the detector before the last promotion."""
    from line_service.store.state import choosing

    _, database, catalogue, chosen = _open(config, product)
    with choosing(database, f"Detector rolled back for {chosen.name}") as choices:
        if not choices.detectors.get(chosen.name):
            raise UserError(f"{chosen.name} already uses the config's own detector")
        choices.detectors[chosen.name].pop()
    catalogue.refresh()
    print(f"{chosen.name} now uses the detector {catalogue.product(chosen.name).detector[:12]}")


@app.command()
def shadow(
    config: Config,
    bundle: Annotated[str | None, typer.Argument(metavar="[BUNDLE]", help="With none, shadowing stops.")] = None,
    product: ProductName = None,
) -> None:
    """Run a candidate beside the line. Its results are recorded, and never reach a cutter."""
    from line_service.store.state import choosing, put_blob
    from models.bundle import Bundle

    _, database, catalogue, chosen = _open(config, product)
    if bundle:
        _scores(bundle, catalogue, chosen, [], None, None)
    with choosing(database, f"Shadow detector {'started' if bundle else 'stopped'} for {chosen.name}") as choices:
        choices.shadows.pop(chosen.name, None)
        if bundle:
            choices.shadows[chosen.name] = put_blob(database, Bundle.open(bundle, "detector").pack())


@app.command()
def status(config: Config) -> None:
    """Show each product's models, and how the shadow has differed on the last thousand sheets."""
    from line_service.store import sheets, state

    settings, database, catalogue, _ = _open(config, None)
    latest = [record for _, record in sheets.between(database, state.last_sequence(database) - 999)]
    for product in map(catalogue.product, settings.products):
        print(f"{product.name}: detector {product.detector[:12]}, inpainter {product.inpainter[:12]}")
        if product.shadow:
            pairs = [
                (each, each.shadow) for each in latest if each.shadow and each.shadow.detector == product.shadow[:12]
            ]
            changed = sum(record.grade_after != other.grade_after for record, other in pairs)
            punches = sum(other.punches - len(record.patches) for record, other in pairs)
            print(
                f"  shadow {product.shadow[:12]}: {len(pairs)} sheets, {changed} graded otherwise, {punches:+} punches"
            )
