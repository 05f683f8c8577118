"""Commands for setting up a camera and a cutter."""

import math
from pathlib import Path
from typing import Annotated

import typer

from line_service.cli.common import Out, group, positive

app = group()
calibrate = group("Find true millimetres on the belt, teach the empty belt, and find the cutter's frame.")
app.add_typer(calibrate, name="calibrate")

Cti = Annotated[Path | None, typer.Option(help="A GenTL producer. By default the config's, or GENICAM_GENTL64_PATH.")]
AnyConfig = Annotated[str | None, typer.Option(metavar="FILE", help="A line's config, for its camera settings.")]
Squares = Annotated[tuple[int, int], typer.Option(min=4, max=40, help="Columns and rows.")]
SquareMm = Annotated[float, typer.Option(callback=positive, help="The side of a square.")]


@app.command()
def cameras(config: AnyConfig = None, cti: Cti = None) -> None:
    """List the GenICam cameras that answer."""
    from camera.sources.genicam import list_cameras
    from configs import UserError
    from line_service.commissioning.cameras import camera_settings

    found = list_cameras(camera_settings(config, cti).cti)
    if not found:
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
    from line_service.commissioning.cameras import camera_settings, save_frames

    for path, pixel_format, quality in save_frames(camera_settings(config, cti, serial), out, count, wait_s):
        figures = f"brightness {quality.brightness:.0f}  clipped {quality.clipped:.1%}  focus {quality.focus:.2f}"
        print(f"{path}  {pixel_format}  {figures}")


@calibrate.command()
def board(
    out: Annotated[Path, typer.Option(help="A PDF or PNG.")], squares: Squares = (10, 7), square_mm: SquareMm = 38
) -> None:
    """Write the ChArUco board, to print at 100%."""
    from camera.calibration.board import Board
    from line_service.commissioning.calibrate import print_board

    print_board(Board(*squares, square_mm), out)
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
    from line_service.commissioning.calibrate import calibrate_camera

    calibration, error_mm = calibrate_camera(pictures, white, Board(*squares, square_mm), out)
    print(f"{out}: id {calibration.id}, {calibration.mm_per_px} mm/px, corners fit to {error_mm:.2f} mm")


@calibrate.command()
def belt(
    pictures: Annotated[list[Path], typer.Argument(help="Frames of the empty belt, or a folder of them.")],
    config: Annotated[str, typer.Option(metavar="FILE", help="The line's config, for its calibration.")],
    out: Out,
) -> None:
    """Teach the line what its empty belt looks like."""
    from line_service.commissioning.calibrate import calibrate_belt
    from line_service.config.settings import load_settings

    calibration = calibrate_belt(load_settings(config), pictures, out)
    print(f"{out}: id {calibration.id}. Name it in camera.calibration.")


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
    from line_service.commissioning.calibrate import calibrate_cutter
    from line_service.config.settings import load_settings

    calibration, error_mm = calibrate_cutter(load_settings(config), picture, [_place(text) for text in at], out)
    print(f"{out}: id {calibration.id}, the worst punch fits to {error_mm:.2f} mm")


def _place(text: str) -> tuple[float, float]:
    try:
        x, y = map(float, text.split(","))
    except ValueError:
        x = y = math.nan
    if not math.isfinite(x + y):
        raise typer.BadParameter(f"--at takes X,Y with a point for decimals, not '{text}'")
    return x, y
