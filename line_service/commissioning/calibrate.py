"""From pictures in files to a calibration in a file."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from camera.calibration.belt import EmptyBelt
from camera.calibration.board import Board
from camera.calibration.fit import fit_cutter, fit_flat, fit_lens
from camera.calibration.model import Calibration, Rectifier
from camera.geometry import apply_affine
from configs import UserError
from line_service.config.settings import Settings
from line_service.domain.base import Point
from line_service.domain.errors import NotInspectedError
from line_service.inspection.openings import Form
from line_service.inspection.outline import find_sheet
from line_service.inspection.stitching import Picture
from models.data.pictures import find_pictures, read_rgb

_PRINTED_SQUARE_PX = 300
_MM_PER_INCH = 25.4
_LEAST_HOLE_MM2 = 100


def print_board(board: Board, out: Path) -> None:
    if out.suffix.lower() not in (".pdf", ".png"):
        raise UserError(f"{out} must end in .pdf or .png")
    dpi = _MM_PER_INCH * _PRINTED_SQUARE_PX / board.square_mm
    drawn = board.draw(_PRINTED_SQUARE_PX, margin_px=_PRINTED_SQUARE_PX // 3)
    Image.fromarray(drawn).convert("1").save(out, dpi=(dpi, dpi))


def calibrate_camera(pictures: list[Path], white: Path | None, board: Board, out: Path) -> tuple[Calibration, float]:
    """Returns how closely the board's corners fit too, in mm."""
    _refuse_to_replace(out)
    seen = {file: read_rgb(file) for file in find_pictures(pictures) if not (white and file.samefile(white))}
    sizes = {(picture.shape[1], picture.shape[0]) for picture in seen.values()}
    if len(sizes) != 1:
        raise UserError("the pictures are not all of one size")
    calibration, error_mm = fit_lens([board.find(picture, file) for file, picture in seen.items()], sizes.pop())
    if white:
        calibration = fit_flat(calibration, read_rgb(white))
    out.write_text(calibration.model_dump_json() + "\n")
    return calibration, error_mm


def calibrate_belt(settings: Settings, pictures: list[Path], out: Path) -> Calibration:
    """From frames of the empty belt, under the light and exposure that the line will run with."""
    _refuse_to_replace(out)
    calibration = settings.camera.calibrated()
    rectify = Rectifier(calibration)
    views = {file: rectify(read_rgb(file)) for file in find_pictures(pictures)}
    if len({view.shape for view in views.values()}) != 1:
        raise UserError("the pictures are not all of one size")
    for file, view in views.items():
        if _shows_a_sheet(view, calibration.mm_per_px):
            raise UserError(f"{file} shows a sheet, where the belt must be empty")
    calibration = calibration.model_copy(update={"empty_belt": EmptyBelt.of(list(views.values()))})
    out.write_text(calibration.model_dump_json() + "\n")
    return calibration


def _shows_a_sheet(view: NDArray[np.uint8], mm_per_px: float) -> bool:
    """A guide or a worn stripe runs from one end of the view to the other, and so is not taken for one."""
    try:
        return find_sheet(view, mm_per_px).whole
    except NotInspectedError:
        return False


def calibrate_cutter(
    settings: Settings, picture: Path, commanded_mm: list[Point], out: Path
) -> tuple[Calibration, float]:
    """From a sheet with test holes. Returns the worst hole's error too, in mm."""
    _refuse_to_replace(out)
    calibration = settings.camera.calibrated()
    mm_per_px = calibration.mm_per_px
    datum = next(iter(settings.products.values())).datum
    try:
        seen = Picture(Rectifier(calibration)(read_rgb(picture)))
        sheet = find_sheet(seen.rgb, mm_per_px, seen.belt_behind(calibration.empty_belt))
    except NotInspectedError as refusal:
        raise UserError(f"{picture} cannot be used: {refusal}") from None
    if not sheet.whole:
        raise UserError(f"{picture} does not show the whole sheet")
    holes = [each.shape for each in sheet.openings if each.form is Form.HOLE]
    centres_px = [hole.centroid.coords[0] for hole in holes if hole.area * mm_per_px**2 > _LEAST_HOLE_MM2]
    holes_mm = apply_affine(np.linalg.inv(sheet.rectangle.mm_to_px(mm_per_px, datum)), np.reshape(centres_px, (-1, 2)))
    calibration, error_mm = fit_cutter(calibration, holes_mm, np.array(commanded_mm))
    out.write_text(calibration.model_dump_json() + "\n")
    return calibration, error_mm


def _refuse_to_replace(out: Path) -> None:
    if out.exists():
        raise UserError(f"{out} exists, and stored records may name it: choose a new file")
