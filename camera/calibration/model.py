"""A calibration as data, and the rectifier that applies it."""

import hashlib
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, PositiveFloat, ValidationError

from camera.geometry import Points, apply_homography
from configs import UserError, explain

Row = tuple[float, float, float]
Travel = Literal["up", "down", "left", "right"]  # the way that sheets move in the camera's picture
_UPRIGHT = {"down": cv2.ROTATE_180, "left": cv2.ROTATE_90_CLOCKWISE, "right": cv2.ROTATE_90_COUNTERCLOCKWISE}
_UNIT_GAIN = 128


class Lens(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    frame_px: tuple[int, int]
    belt_to_ideal: tuple[Row, Row, Row]  # from belt mm, to half-widths of the frame as a perfect lens would see them
    centre: tuple[float, float]  # of the distortion, in the same units
    radial: Row

    def project(self, belt_mm: Points) -> Points:
        """(..., 2) places on the belt to the camera's pixels."""
        offset = apply_homography(self.belt_to_ideal, belt_mm) - self.centre
        stretch = np.polyval([*self.radial[::-1], 1], np.square(offset).sum(-1, keepdims=True))
        return np.asarray((offset * stretch + self.centre) * self.frame_px[0] / 2 + np.array(self.frame_px) / 2)


class Calibration(BaseModel):
    """The belt's frame has x across the belt and y against its travel, from the corner of the rectified picture."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format_version: Literal[1] = 1
    mm_per_px: PositiveFloat
    travel: Travel = "up"  # used only without a lens, which holds the belt's direction itself
    lens: Lens | None = None
    rectified_px: tuple[int, int] | None = None
    flat: list[list[Row]] | None = None  # RGB gains on a coarse grid over the rectified picture
    sheet_to_cutter: tuple[Row, Row] = ((1, 0, 0), (0, 1, 0))

    @property
    def id(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:12]

    @classmethod
    def read(cls, path: Path) -> "Calibration":
        try:
            return cls.model_validate_json(path.read_text("utf-8-sig"))
        except ValidationError as error:
            raise UserError(f"{path} is not a calibration: {explain(error)}") from None


class Rectifier:
    """Makes a camera's picture true to scale and evenly lit, with the belt travelling up it."""

    def __init__(self, calibration: Calibration) -> None:
        self._calibration, self._maps, self._gains = calibration, None, None
        if calibration.lens and (size := calibration.rectified_px):
            grid = np.stack(np.meshgrid(*(np.arange(side) * calibration.mm_per_px for side in size)), 2)
            self._maps = cv2.convertMaps(calibration.lens.project(grid).astype(np.float32), None, cv2.CV_16SC2)
            if calibration.flat:
                gains = cv2.resize(np.array(calibration.flat, np.float32), size, interpolation=cv2.INTER_CUBIC)
                self._gains = cv2.convertScaleAbs(gains, alpha=_UNIT_GAIN)

    def __call__(self, picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
        lens, travel = self._calibration.lens, self._calibration.travel
        if not lens or not self._maps:
            return np.asarray(cv2.rotate(picture, _UPRIGHT[travel]), np.uint8) if travel in _UPRIGHT else picture
        if picture.shape[1::-1] != lens.frame_px:
            raise UserError(f"the calibration is for frames of {lens.frame_px} px, not {picture.shape[1::-1]}")
        flat = cv2.remap(picture, *self._maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(
            flat if self._gains is None else cv2.multiply(flat, self._gains, scale=1 / _UNIT_GAIN), np.uint8
        )
