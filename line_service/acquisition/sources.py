"""Opens the source that the config names."""

import secrets
import time
from functools import partial

import numpy as np
from numpy.typing import NDArray

from camera.simulator.scene import Setup, render
from camera.simulator.troubles import TROUBLES, with_trouble
from camera.sources import Source
from camera.sources.belt import Belt, BeltSource, Pictures, folder_pictures
from line_service.config.settings import CameraSettings, Settings, SimulatedBelt


def new_run() -> str:
    return f"{time.strftime('%y%m%d', time.gmtime())}{secrets.token_hex(4)}"


def simulator_setup(camera: CameraSettings) -> Setup:
    return Setup.filling(
        camera.belt.frame_px, camera.calibrated().mm_per_px, flaws_per_sheet=camera.belt.flaws_per_sheet
    )


def pictures_of(camera: CameraSettings) -> Pictures:
    if camera.source == "folder" and camera.folder:
        return folder_pictures(camera.folder)
    return partial(_simulated_picture, simulator_setup(camera), camera.belt)


def _simulated_picture(setup: Setup, belt: SimulatedBelt, index: int) -> NDArray[np.uint8]:
    scene = render(setup, belt.seed, index)
    if not belt.trouble_every or (index + 1) % belt.trouble_every:
        return scene.picture
    name = list(TROUBLES)[index // belt.trouble_every % len(TROUBLES)]
    return with_trouble(scene, setup, name, np.random.default_rng([belt.seed, index]))


def read_belt(settings: Settings) -> Belt | None:
    """The simulated belt, if it is moving."""
    if not settings.simulated_belt_file.exists():
        return None
    belt = Belt.model_validate_json(settings.simulated_belt_file.read_bytes())
    return belt if belt.started_s <= time.monotonic() + 1 else None  # or else it is from before a reboot


def open_source(settings: Settings) -> tuple[Source, str]:
    """The source, and the run that its positions count in. A simulated belt that is not moving starts now."""
    if not settings.camera.simulated:
        from camera.sources.genicam import GenicamSource  # loads the GenTL libraries

        return GenicamSource(settings.camera.genicam), new_run()
    pictures = pictures_of(settings.camera)
    wanted = settings.camera.belt
    belt = read_belt(settings)
    if not belt or not belt.sheets_per_s or (belt.sheets_per_s, belt.sheets) != (wanted.sheets_per_s, wanted.sheets):
        belt = Belt(
            run=new_run(), started_s=time.monotonic() + 0.5, sheets_per_s=wanted.sheets_per_s, sheets=wanted.sheets
        )
        unfinished = settings.simulated_belt_file.with_suffix(".partial")
        unfinished.write_text(belt.model_dump_json())
        unfinished.replace(settings.simulated_belt_file)
    return BeltSource(belt, pictures), belt.run
