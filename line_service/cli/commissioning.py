"""Commands for setting up a camera and a cutter."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from configs import UserError
from line_service.cli.common import Out, group, positive

if TYPE_CHECKING:
    from camera.sources.nodes import GenicamSettings

app, calibrate = group(), group("Find true millimetres on the belt, and the cutter's frame.")
app.add_typer(calibrate, name="calibrate")

Cti = Annotated[Path | None, typer.Option(help="A GenTL producer. By default the config's, or GENICAM_GENTL64_PATH.")]
AnyConfig = Annotated[str | None, typer.Option(metavar="FILE", help="A line's config, for its camera settings.")]
Squares = Annotated[tuple[int, int], typer.Option(min=4, max=40, help="Columns and rows.")]
SquareMm = Annotated[float, typer.Option(callback=positive, help="The side of a square.")]


def _genicam(config: str | None, cti: Path | None, serial: str | None = None) -> "GenicamSettings":
    from camera.sources.nodes import GenicamSettings
    from line_service.settings import load_settings

    settings = load_settings(config).camera.genicam if config else GenicamSettings()
    return settings.model_copy(update={"cti": [cti] if cti else settings.cti, "serial": serial or settings.serial})


@app.command()
def cameras(config: AnyConfig = None, cti: Cti = None) -> None:
    """List the GenICam cameras that answer."""
    from camera.sources.genicam import list_cameras

    if not (found := list_cameras(_genicam(config, cti).cti)):
        raise UserError("no camera answers: check its power, its cable and its address")
    for device in found:
        print("  ".join(device.values()))


@app.command()
def grab(
    out: Out,
    count: Annotated[int, typer.Option(min=1)] = 1,
    cti: Cti = None,
    serial: str | None = None,
    config: AnyConfig = None,
    wait_s: Annotated[float, typer.Option(callback=positive, help="For each frame.")] = 10,
) -> None:
    """Save frames as PNG, and report their brightness, clipping and focus."""
    from itertools import count as numbers

    from camera.quality import measure
    from camera.sources.genicam import GenicamSource
    from line_service.checkup import grab as next_frame
    from models.data.pictures import encode_png

    paths = (path for number in numbers() if not (path := out / f"frame-{number:04}.png").exists())
    with closing(GenicamSource(_genicam(config, cti, serial))) as source:
        for _ in range(count):
            frame, path = next_frame(source, wait_s), next(paths)
            out.mkdir(parents=True, exist_ok=True)
            path.write_bytes(encode_png(picture := frame.rgb()))
            seen = measure(picture)
            figures = f"brightness {seen.brightness:.0f}  clipped {seen.clipped:.1%}  focus {seen.focus:.2f}"
            print(f"{path}  {frame.layout.pixel_format}  {figures}")


@calibrate.command()
def board(
    out: Annotated[Path, typer.Option(help="A PDF or PNG.")], squares: Squares = (10, 7), square_mm: SquareMm = 38
) -> None:
    """Write the ChArUco board, to print at 100%."""
    from PIL import Image

    from camera.calibration.board import Board

    square_px = 300
    picture = Image.fromarray(Board(*squares, square_mm).draw(square_px, square_px // 3)).convert("1")
    picture.save(out, dpi=(25.4 * square_px / square_mm,) * 2)
    print(f"{out}: print it at 100%, and check that its {squares[0]} squares span {squares[0] * square_mm:g} mm")


@calibrate.command()
def camera(
    pictures: Annotated[
        list[Path], typer.Argument(help="Of the board on the belt. The belt moves it between the first two.")
    ],
    out: Out,
    white: Annotated[Path | None, typer.Option(help="A picture of a white target that fills the view.")] = None,
    squares: Squares = (10, 7),
    square_mm: SquareMm = 38,
) -> None:
    """Fit lens distortion, the belt's plane and the flat field."""
    from camera.calibration.board import Board
    from camera.calibration.fit import fit_flat, fit_lens
    from models.data.pictures import find_pictures, read_rgb

    if out.exists():
        raise UserError(f"{out} exists, and stored records may name it: choose a new file")
    seen = {file: read_rgb(file) for file in find_pictures(pictures) if not (white and file.samefile(white))}
    if len(sizes := {(picture.shape[1], picture.shape[0]) for picture in seen.values()}) != 1:
        raise UserError("the pictures are not all of one size")
    calibration, error_mm = fit_lens(
        [Board(*squares, square_mm).find(picture, file) for file, picture in seen.items()], sizes.pop()
    )
    calibration = fit_flat(calibration, read_rgb(white)) if white else calibration
    out.write_text(calibration.model_dump_json() + "\n")
    print(f"{out}: id {calibration.id}, {calibration.mm_per_px} mm/px, corners fit to {error_mm:.2f} mm")


@calibrate.command()
def cutter(
    picture: Annotated[Path, typer.Argument(help="A frame of a whole sheet with test holes, and no other holes.")],
    at: Annotated[
        list[str], typer.Option(metavar="X,Y", help="Where the cutter was told to punch, in mm. Repeat for each.")
    ],
    config: Annotated[str, typer.Option(metavar="FILE", help="The line's config, for its calibration and datum side.")],
    out: Out,
) -> None:
    """Find the cutter's frame from test punches."""
    import numpy as np

    from camera.calibration.fit import fit_cutter
    from camera.calibration.model import Rectifier
    from line_service.inspection.outline import find_sheet
    from line_service.settings import load_settings
    from models.data.pictures import read_rgb

    if out.exists():
        raise UserError(f"{out} exists, and stored records may name it: choose a new file")
    if any(place.count(",") != 1 for place in at):
        raise UserError("--at takes X,Y with a point for decimals")
    settings = load_settings(config)
    calibration, datum = settings.camera.calibrated(), next(iter(settings.products.values())).datum
    sheet = find_sheet(Rectifier(calibration)(read_rgb(picture)), calibration.mm_per_px)
    if not sheet.whole:
        raise UserError(f"{picture} does not show the whole sheet")
    centres = [
        [*each.shape.centroid.coords[0], 1]
        for each in sheet.openings
        if not each.is_split and each.shape.area * calibration.mm_per_px**2 > 100
    ]
    holes_mm = (np.reshape(centres, (-1, 3)) @ np.linalg.inv(sheet.mm_to_px(calibration.mm_per_px, datum)).T)[:, :2]
    calibration, error_mm = fit_cutter(calibration, holes_mm, np.array([place.split(",") for place in at], float))
    out.write_text(calibration.model_dump_json() + "\n")
    print(f"{out}: id {calibration.id}, the worst punch fits to {error_mm:.2f} mm")
