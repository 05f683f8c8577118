"""Commands for the strips of spare veneer."""

from pathlib import Path
from typing import Annotated

import typer

from line_service.cli.common import Config, Scale, group

app = group("Load and retire the strips that plugs are cut from. The line follows between sheets.")


@app.command()
def load(
    strip: Annotated[str, typer.Argument(help="The id by which the feeder knows it.")],
    scan: Path,
    mm_per_px: Scale,
    config: Config,
    product: Annotated[str | None, typer.Option(help="Whose stock it joins. By default, the current one's.")] = None,
) -> None:
    """Add a scanned strip."""
    from line_service.batch import scanned_strip
    from line_service.controller.catalogue import Catalogue
    from line_service.inspection.inspector import Inspector
    from line_service.inspection.plugs import STRIP_MM_PER_PX
    from line_service.settings import load_settings
    from line_service.store import stock
    from line_service.store.database import connect
    from models.data.pictures import encode_png
    from models.runtime import best_device

    settings = load_settings(config)
    catalogue = Catalogue(settings, database := connect(settings.data_dir, create=True))
    chosen = catalogue.product(product)
    wood = scanned_strip(scan, mm_per_px, Inspector(catalogue.content, best_device()), chosen)
    usable_m2 = (wood[..., 3] > 0).sum() * STRIP_MM_PER_PX**2 / 1e6
    stock.load(database, strip, settings.products[chosen.name].stock, encode_png(wood), float(usable_m2))
    print(f"{strip}: {usable_m2:.3f} m² usable")


@app.command()
def retire(strip: str, config: Config) -> None:
    """Take a strip out of use."""
    from line_service.settings import load_settings
    from line_service.store import stock
    from line_service.store.database import connect

    stock.retire(connect(load_settings(config).data_dir), strip)


@app.command("list")
def show(config: Config) -> None:
    """Show the strips, how far each is used, and what a forward-only feeder skipped."""
    from line_service.settings import load_settings
    from line_service.store import stock
    from line_service.store.database import connect

    for row in stock.loaded(connect(load_settings(config).data_dir)):
        use = "{plugs} plugs  {used_m2:.3f} of {usable_m2:.3f} m² used  {skipped_mm:.0f} mm skipped".format(**row)
        print(f"{row['id']}  stock {row['stock']}  {use}")
