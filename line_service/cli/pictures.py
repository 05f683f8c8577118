"""Commands that work on picture files."""

import sys
from enum import StrEnum
from pathlib import Path
from statistics import mean
from typing import Annotated

import typer

from configs import UserError
from line_service.cli.common import Complaints, Detector, Json, Out, Scale, conclude, group, keep_freed_memory

app = group()
Plugs = StrEnum("Plugs", ["best", "next"])
Grain = StrEnum("Grain", ["auto", "along", "across"])


@app.command()
def inspect(
    paths: Annotated[list[Path], typer.Argument(help="Pictures or folders, one sheet in each picture.")],
    mm_per_px: Scale,
    out: Out,
    recipe: str = "en-635-2",
    dies: str = "ovals",
    detector: Detector = "detector",
    inpainter: Annotated[str | None, typer.Option(help="By default, the line's.")] = None,
    grain: Annotated[Grain, typer.Option(help="Along is up and down the picture.")] = Grain.auto,
    min_confidence: Annotated[
        float | None, typer.Option(min=0, max=1, help="Instead of the detector's thresholds.")
    ] = None,
    templates: bool = True,
    stock: Annotated[Path | None, typer.Option(help="Scans of spare veneer, at the same scale.")] = None,
    plugs: Plugs = Plugs.best,
    forward_only: Annotated[bool, typer.Option("--forward-only", help="The plug feeder cannot go back.")] = False,
    as_json: Json = False,
) -> None:
    """Find defects, grade, plan patches and make their templates."""
    from camera.calibration.model import Calibration
    from line_service.product import Product, ProductSettings
    from models.data.pictures import find_pictures

    if stock and not templates:
        raise UserError("--stock needs templates to match")
    files, complain = find_pictures(paths), Complaints()
    given = {
        "recipe": recipe,
        "dies": dies,
        "detector": detector,
        "grain": grain.value,
        **({"inpainter": inpainter} if inpainter else {}),
    }
    settings = ProductSettings.model_validate(given | {"feeder": {"choose": plugs.value, "forward_only": forward_only}})
    product, blobs = Product.build("inspect", settings, Calibration(mm_per_px=mm_per_px))
    for warning in product.recipe.warnings():
        print(f"warning: {warning}", file=sys.stderr)
    from line_service.batch import FileInspector, each_picture

    keep_freed_memory()
    inspector = FileInspector(product, blobs, stock, out, templates, min_confidence)

    def one(file: Path, stem: str) -> tuple[float, float]:
        record = inspector(file, stem)
        print(f"{stem}  {record.describe()}")
        return sum(record.seconds.values()), sum(patch.plug.skipped_mm for patch in record.patches if patch.plug)

    results = each_picture(files, out, [".marked.jpg", ".patched.jpg", ".patched.png"], one, complain)
    seconds = round(mean(seconds for seconds, _ in results[1:] or results), 5) if results else None
    waste = {"skipped_mm": round(sum(skipped for _, skipped in results), 1)} if forward_only else {}
    conclude({"sheets": len(results), "seconds_per_sheet": seconds, **waste}, as_json)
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
    from models.bundle import LINE_INPAINTER
    from models.data.pictures import find_pictures

    files, complain = find_pictures([images]), Complaints()
    from line_service.batch import FileInpainter, each_picture
    from models.inpainting.registry import open_inpainter
    from models.runtime import best_device

    keep_freed_memory()
    inpainter = FileInpainter(open_inpainter(model or LINE_INPAINTER, best_device()), images, masks, out)
    seconds = each_picture(files, out, [".png"], inpainter, complain)
    conclude({"images": len(seconds), "seconds_per_image": round(mean(seconds), 5) if seconds else None}, as_json)
    complain.exit()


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
    from camera.simulator.dataset import write_sample
    from camera.simulator.grain import SPECIES
    from camera.simulator.scene import BACKLIGHT, DARK_BELT, Setup, render
    from configs import unknown

    for name in set(species or []) - set(SPECIES):
        raise UserError(unknown("species", name, list(SPECIES)))
    if out.exists() and any(out.iterdir()):
        raise UserError(f"{out} is not empty")
    setup = Setup.filling(
        frame_px, species=tuple(species or SPECIES), flaws_per_sheet=flaws, belt=BACKLIGHT if backlight else DARK_BELT
    )
    for index in range(count):
        write_sample(render(setup, seed, index), out, f"sheet{seed}n{index:05}")
    print(f"{count} sheets in {out}")
