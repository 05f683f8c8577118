"""A simulated belt that carries one picture after another, and that keeps moving whatever else stops."""

import math
import time
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from camera.formats import LEAST_SIDE_PX, MOST_SIDE_PX, RawFrame
from camera.sources import Fault, Shot
from configs import UserError

PITCH_MM = 1400  # from one sheet to the next
_BUFFERED_S = 1  # like a camera's buffers, the source keeps the latest frames

Pictures = Callable[[int], NDArray[np.uint8]]  # a sheet's index to its (H, W, 3) RGB picture


class Belt(BaseModel):
    """The camera and the simulated cutter each work out from this, and the clock, which sheet is before them."""

    run: str
    started_s: float  # on the monotonic clock
    sheets_per_s: float  # 0: a sheet comes whenever the line can take one
    sheets: int | None  # then the belt is empty

    def passes_camera_s(self, index: int) -> float:
        return self.started_s + index / self.sheets_per_s

    def latest(self, now_s: float) -> int:
        """The last sheet to have passed the camera, or -1."""
        passed = max(-1, math.floor((now_s - self.started_s) * self.sheets_per_s))
        return passed if self.sheets is None else min(passed, self.sheets - 1)


class BeltSource:
    """A camera over the simulated belt. A reader that falls behind loses frames."""

    def __init__(self, belt: Belt, pictures: Pictures) -> None:
        self._belt = belt
        self._pictures = lru_cache(1)(pictures)
        self._next = belt.latest(time.monotonic()) + 1 if belt.sheets_per_s else 0

    def read(self, timeout_s: float) -> list[Shot | Fault]:
        belt = self._belt
        if belt.sheets is not None and self._next >= belt.sheets:
            time.sleep(timeout_s)
            return []
        self._pictures(self._next)  # drawn while the sheet is still on its way
        if not belt.sheets_per_s:
            return [self._take(time.monotonic())]

        until_due_s = max(0, belt.passes_camera_s(self._next) - time.monotonic())
        time.sleep(min(timeout_s, until_due_s))
        if belt.latest(time.monotonic()) < self._next:
            return []
        events: list[Shot | Fault] = []
        lost = belt.latest(time.monotonic() - _BUFFERED_S) - self._next
        if lost > 0:
            self._next += lost
            events.append(Fault("lost_frames", lost))
        events.append(self._take(belt.passes_camera_s(self._next)))
        return events

    def close(self) -> None:
        pass

    def _take(self, taken_s: float) -> Shot:
        frame = RawFrame.from_rgb(self._pictures(self._next))
        shot = Shot(frame, taken_s, self._next * PITCH_MM)
        self._next += 1
        return shot


def folder_pictures(folder: Path) -> Pictures:
    """The folder's pictures in a loop."""
    files = [
        file
        for file in sorted(folder.iterdir())
        if not file.name.startswith(".") and file.is_file() and cv2.haveImageReader(str(file))
    ]
    if not files:
        raise UserError(f"{folder} holds no pictures (PNG, JPEG, TIFF or BMP)")

    @lru_cache(16)
    def read(file: Path) -> NDArray[np.uint8]:
        picture = cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_COLOR_RGB)
        if picture is None:
            raise UserError(f"{file} is not a readable picture")
        if not all(LEAST_SIDE_PX <= side <= MOST_SIDE_PX for side in picture.shape[:2]):
            raise UserError(f"{file} cannot be a frame: its sides must be from {LEAST_SIDE_PX} to {MOST_SIDE_PX} px")
        return np.asarray(picture, np.uint8)

    return lambda index: read(files[index % len(files)])
