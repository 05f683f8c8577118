"""Commands that work on picture files."""

from pathlib import Path
from statistics import mean
from typing import Annotated, Literal

import typer

import line_service
from line_service.cli.common import Complaints, Json, Out, conclude, group, warn
from line_service.runtime.tuning import freeze_loaded_objects, keep_freed_memory

app = group()


@app.command()
def inspect(
    paths: Annotated[list[Path], typer.Argument(help="Pictures or folders, one sheet in each picture.")],
    out: Out,
    mm_per_px: Annotated[float | None, typer.Option(min=0.02, max=3, help="The pictures' scale.")] = None,
    config: Annotated[
        str | None, typer.Option(metavar="FILE", help="A line's config, for its calibration, belt, recipe and models.")
    ] = None,
    product: Annotated[str | None, typer.Option(help="Of the config. By default, the current one.")] = None,
    belt: Annotated[Path | None, typer.Option(metavar="PICTURE", help="The same view with no sheet.")] = None,
    recipe: Annotated[str | None, typer.Option(help="By default, en-635-2.")] = None,
    dies: Annotated[str | None, typer.Option(help="By default, ovals.")] = None,
    detector: Annotated[str | None, typer.Option(metavar="BUNDLE", help="By default, the shipped one.")] = None,
    inpainter: Annotated[str | None, typer.Option(help="By default, the line's.")] = None,
    grain: Annotated[
        Literal["auto", "along", "across"] | None, typer.Option(help="Along is up and down the picture.")
    ] = None,
    min_confidence: Annotated[
        float | None, typer.Option(min=0, max=1, help="Instead of the detector's thresholds.")
    ] = None,
    templates: bool = True,
    stock: Annotated[Path | None, typer.Option(help="Scans of spare veneer, at the same scale.")] = None,
    plugs: Annotated[Literal["best", "next"] | None, typer.Option(help="By default, best.")] = None,
    forward_only: Annotated[bool, typer.Option("--forward-only", help="The plug feeder cannot go back.")] = False,
    as_json: Json = False,
) -> None:
    """Find defects, grade, plan patches and make their templates."""
    from models.data.pictures import find_pictures

    files = find_pictures(paths)
    from line_service.offline.batch import each_picture
    from line_service.offline.result import PICTURE_ENDINGS

    keep_freed_memory()
    inspector = line_service.PictureInspector(
        mm_per_px=mm_per_px,
        config=config,
        product=product,
        belt=belt,
        recipe=recipe,
        dies=dies,
        detector=detector,
        inpainter=inpainter,
        grain=grain,
        min_confidence=min_confidence,
        templates=templates,
        stock=stock,
        plugs=plugs,
        forward_only=forward_only or None,
    )
    warn(inspector.product.recipe.warnings())
    inspector.warm_up()
    freeze_loaded_objects()

    def inspect_one(file: Path, stem: str) -> tuple[float, float]:
        result = inspector.inspect(file, stem)
        result.save(out)
        record = result.record
        print(f"{stem}  {record.describe()}")
        return sum(record.seconds.values()), sum(patch.plug.skipped_mm for patch in record.patches if patch.plug)

    complain = Complaints()
    results = each_picture(files, out, PICTURE_ENDINGS, inspect_one, complain)
    once_warm = results[1:] or results
    summary = {"sheets": len(results), "seconds_per_sheet": _mean_seconds([seconds for seconds, _ in once_warm])}
    if inspector.product.rules.feeder.forward_only:
        summary["skipped_mm"] = round(sum(skipped_mm for _, skipped_mm in results), 1)
    conclude(summary, as_json)
    complain.exit()


@app.command()
def inpaint(
    images: Annotated[Path, typer.Argument(help="A picture or a folder.")],
    masks: Annotated[Path, typer.Argument(help="Paired with them by name. Not zero means fill.")],
    out: Out,
    model: Annotated[
        str | None, typer.Option(help="llnet, dual-shift, residual, efif, bp or a bundle. By default, llnet+grain.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Fill holes in pictures of wood."""
    from models.data.pictures import find_pictures

    files = find_pictures([images])
    from line_service.offline.batch import each_picture
    from line_service.offline.inpainting import FileInpainter

    keep_freed_memory()
    complain = Complaints()
    seconds = each_picture(files, out, [".png"], FileInpainter(model, images, masks, out), complain)
    conclude({"images": len(seconds), "seconds_per_image": _mean_seconds(seconds)}, as_json)
    complain.exit()


def _mean_seconds(seconds: list[float]) -> float | None:
    return round(mean(seconds), 5) if seconds else None


@app.command()
def simulate(
    out: Out,
    count: Annotated[int, typer.Option(min=1)] = 20,
    frame_px: Annotated[int, typer.Option(min=256, max=4096, help="At 0.686 mm/px.")] = 2048,
    species: Annotated[list[str] | None, typer.Option(help="May be repeated. By default, all.")] = None,
    flaws: Annotated[float, typer.Option(min=0, max=500, help="On an average sheet.")] = 9,
    backlight: bool = False,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Write simulated sheets as a labelled data set."""
    from line_service.simulation.sheets import write_sheets

    write_sheets(out, count, frame_px, species or [], flaws, backlight, seed)
    print(f"{count} sheets in {out}")
