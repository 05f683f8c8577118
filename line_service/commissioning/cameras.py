"""First pictures from a GenICam camera."""

import time
from collections.abc import Iterator
from contextlib import closing
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple

from camera.formats import RawFrame
from camera.quality import Quality, measure
from camera.sources import Shot
from camera.sources.genicam import GenicamSource
from camera.sources.nodes import GenicamSettings
from configs import UserError
from line_service.config.settings import load_settings
from models.data.pictures import encode_png


class SavedFrame(NamedTuple):
    """A frame that `save_frames` wrote."""

    path: Path
    pixel_format: str
    quality: Quality


def camera_settings(config: str | None, cti: Path | None, serial: str | None = None) -> GenicamSettings:
    """The config's, with whatever else is given in their place."""
    settings = load_settings(config).camera.genicam if config else GenicamSettings()
    return settings.model_copy(update={"cti": [cti] if cti else settings.cti, "serial": serial or settings.serial})


def grab(source: GenicamSource, timeout_s: float) -> RawFrame:
    until_s = time.monotonic() + timeout_s
    while time.monotonic() < until_s:
        for event in source.read(0.1):
            if isinstance(event, Shot):
                return event.frame
            if not event.frames:
                raise UserError(f"{event.kind.replace('_', ' ')}: {event.detail}")
    raise UserError(f"the camera gave no whole frame in {timeout_s:g} s: is it waiting for a trigger?")


def save_frames(settings: GenicamSettings, out: Path, frames: int, wait_s: float) -> Iterator[SavedFrame]:
    """Numbers them on from any that are already in `out`."""
    paths = (out / f"frame-{number:04}.png" for number in count())
    with closing(GenicamSource(settings)) as source:
        for path in islice((path for path in paths if not path.exists()), frames):
            frame = grab(source, wait_s)
            picture = frame.rgb()
            out.mkdir(parents=True, exist_ok=True)
            path.write_bytes(encode_png(picture))
            yield SavedFrame(path, frame.layout.pixel_format, measure(picture))
