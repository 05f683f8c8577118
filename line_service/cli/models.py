"""Commands that put a detector on the line, and take it off again."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from line_service.cli.common import Config, Data, Json, Renames, conclude_table, group, print_table, renames

if TYPE_CHECKING:
    from line_service.retraining.datasets import LabelledFolders
    from line_service.retraining.promotion import Promoter

app = group("Prove, promote and roll back detectors. The line follows between sheets.")

Candidate = Annotated[str, typer.Argument(metavar="BUNDLE")]
ProductName = Annotated[str | None, typer.Option(help="By default, the current one.")]
TestScale = Annotated[float | None, typer.Option(min=0.02, max=3, help="Of the test set. By default, the camera's.")]


def _promoter(config: str, product: str | None) -> "Promoter":
    from line_service.config.settings import load_settings
    from line_service.retraining.promotion import Promoter

    return Promoter(load_settings(config), product)


def _test_set(
    promoter: "Promoter", data: list[Path], mm_per_px: float | None, rename: list[str] | None
) -> "LabelledFolders":
    from line_service.retraining.datasets import LabelledFolders

    return LabelledFolders(data, mm_per_px or promoter.product.calibration.mm_per_px, renames(rename))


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
    promoter = _promoter(config, product)
    proof = promoter.prove(bundle, _test_set(promoter, data, mm_per_px, rename) if data else None)
    conclude_table(promoter.compare(proof), as_json)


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
    promoter = _promoter(config, product)
    proof = promoter.prove(bundle, _test_set(promoter, data, mm_per_px, rename))
    print_table(proof.table)
    print(f"{promoter.product.name} now uses the detector {promoter.promote(proof)[:12]}")


@app.command()
def rollback(config: Config, product: ProductName = None) -> None:
    """Go back to the detector before the last promotion."""
    from line_service.config.settings import load_settings
    from line_service.retraining.in_use import roll_back

    changed = roll_back(load_settings(config), product)
    print(f"{changed.name} now uses the detector {changed.detector[:12]}")


@app.command()
def shadow(
    config: Config,
    bundle: Annotated[str | None, typer.Argument(metavar="[BUNDLE]", help="With none, shadowing stops.")] = None,
    product: ProductName = None,
) -> None:
    """Run a candidate beside the line. Its results are recorded, and never reach a cutter."""
    from line_service.config.settings import load_settings
    from line_service.retraining.in_use import stop_shadow

    if bundle:
        _promoter(config, product).start_shadow(bundle)
    else:
        stop_shadow(load_settings(config), product)


@app.command()
def status(config: Config) -> None:
    """Show each product's models, and how the shadow has differed on the last thousand sheets."""
    from line_service.config.settings import load_settings
    from line_service.retraining.in_use import model_status

    for product, tally in model_status(load_settings(config)):
        print(f"{product.name}: detector {product.detector[:12]}, inpainter {product.inpainter[:12]}")
        if product.shadow:
            differences = f"{tally.graded_otherwise} graded otherwise, {tally.more_punches:+} punches"
            print(f"  shadow {product.shadow[:12]}: {tally.sheets} sheets, {differences}")
