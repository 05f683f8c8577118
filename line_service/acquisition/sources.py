"""Opens the source that the config names."""

import secrets
import time
from pathlib import Path

from camera.simulator.scene import Setup, render
from camera.sources import Source
from camera.sources.belt import Belt, BeltSource, Pictures, folder_pictures
from line_service.settings import CameraSettings, Settings

BELT_FILE = "belt.json"


def new_run() -> str:
    return f"{time.strftime('%y%m%d', time.gmtime())}{secrets.token_hex(4)}"


def simulator_setup(camera: CameraSettings) -> Setup:
    return Setup.filling(
        camera.belt.frame_px, camera.calibrated().mm_per_px, flaws_per_sheet=camera.belt.flaws_per_sheet
    )


def pictures_of(camera: CameraSettings) -> Pictures:
    if camera.source == "folder" and camera.folder:
        return folder_pictures(camera.folder)
    setup = simulator_setup(camera)
    return lambda index: render(setup, camera.belt.seed, index).picture


def read_belt(data_dir: Path) -> Belt | None:
    if not (data_dir / BELT_FILE).exists():
        return None
    belt = Belt.model_validate_json((data_dir / BELT_FILE).read_bytes())
    return belt if belt.started_s <= time.monotonic() + 1 else None  # or else it is from before a reboot


def open_source(settings: Settings) -> tuple[Source, str]:
    """The source, and the run that its positions count in. A simulated belt that is not moving starts now."""
    if not settings.camera.simulated:
        from camera.sources.genicam import GenicamSource  # loads the GenTL libraries

        return GenicamSource(settings.camera.genicam), new_run()
    pictures, wanted, belt = pictures_of(settings.camera), settings.camera.belt, read_belt(settings.data_dir)
    if not belt or not belt.sheets_per_s or (belt.sheets_per_s, belt.sheets) != (wanted.sheets_per_s, wanted.sheets):
        belt = Belt(
            run=new_run(), started_s=time.monotonic() + 0.5, sheets_per_s=wanted.sheets_per_s, sheets=wanted.sheets
        )
        (partial := settings.data_dir / f"{BELT_FILE}.partial").write_text(belt.model_dump_json())
        partial.replace(settings.data_dir / BELT_FILE)
    return BeltSource(belt, pictures), belt.run
