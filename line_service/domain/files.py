"""The names of a sheet's pictures, which the worker, the store, the cutter and the page all use."""

from pathlib import Path

from line_service.domain.fitting import Plug

PICTURES = "pictures"
SHEET_FILE = "sheet.jpg"


def template_file(patch_id: int) -> str:
    return f"template-{patch_id}.png"


def plug_file(patch_id: int, plug: Plug) -> str:
    """Named by the place too, since the controller may have to reserve another than the worker drew."""
    return f"plug-{patch_id}-{plug.centre_mm[0]:.0f}-{plug.centre_mm[1]:.0f}.jpg"


def folder_of(sheet_id: str) -> Path:
    """From the data folder. Each kilometre of belt has a folder of its own."""
    run, _, position = sheet_id.partition("-")
    return Path(PICTURES, run, position[:-6], position)
