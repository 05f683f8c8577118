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
    from line_service.config.settings import load_settings
    from line_service.offline.stock import load_strip

    print(f"{strip}: {load_strip(load_settings(config), product, strip, scan, mm_per_px):.3f} m² usable")


@app.command()
def retire(strip: str, config: Config) -> None:
    """Take a strip out of use."""
    from line_service.config.settings import load_settings
    from line_service.store import stock
    from line_service.store.database import connect

    stock.retire(connect(load_settings(config).data_dir), strip)


@app.command("list")
def show(config: Config) -> None:
    """Show the strips, how far each is used, and what a forward-only feeder skipped."""
    from line_service.config.settings import load_settings
    from line_service.store import stock
    from line_service.store.database import connect

    for row in stock.loaded(connect(load_settings(config).data_dir)):
        use = "{plugs} plugs  {used_m2:.3f} of {usable_m2:.3f} m² used  {skipped_mm:.0f} mm skipped".format(**row)
        print(f"{row['id']}  stock {row['stock']}  {use}")
