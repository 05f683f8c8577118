"""A calibration as data, and the rectifier that applies it."""

import hashlib
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError, field_validator

from camera.calibration.belt import EmptyBelt
from camera.geometry import Points, apply_homography
from configs import UserError, explain, read_text

Row = tuple[float, float, float]
Travel = Literal["up", "down", "left", "right"]  # the way that sheets move in the camera's picture
_UPRIGHT = {"down": cv2.ROTATE_180, "left": cv2.ROTATE_90_CLOCKWISE, "right": cv2.ROTATE_90_COUNTERCLOCKWISE}
_UNIT_GAIN = 128  # gains are kept as bytes

_SAME_FRAME = (1, 0, 0), (0, 1, 0)


class Lens(BaseModel):
    """Where the camera sees each place on the belt: a homography, and then radial distortion."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    frame_px: tuple[int, int]
    belt_to_ideal: tuple[Row, Row, Row]  # from belt mm, to half-widths of the frame as a perfect lens would see them
    centre: tuple[float, float]  # of the distortion, in the same units
    radial: Row  # the coefficients of r², r⁴ and r⁶

    def project(self, belt_mm: Points) -> Points:
        """(..., 2) places on the belt to the camera's pixels."""
        offset = apply_homography(self.belt_to_ideal, belt_mm) - self.centre
        radius_squared = np.square(offset).sum(-1, keepdims=True)
        stretch = np.polyval([*reversed(self.radial), 1], radius_squared)
        distorted = offset * stretch + self.centre
        return np.asarray(distorted * self.frame_px[0] / 2 + np.array(self.frame_px) / 2)


class Calibration(BaseModel):
    """A calibration file: the camera's scale, lens, flat field and empty belt, and the map to the cutter's frame.

    The belt's frame has x across the belt and y against its travel, from the corner of the rectified picture.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format_version: Literal[1] = 1
    mm_per_px: PositiveFloat
    travel: Travel = "up"  # used only without a lens, which holds the belt's direction itself
    lens: Lens | None = None
    rectified_px: tuple[PositiveInt, PositiveInt] | None = None  # width and height
    flat: list[list[Row]] | None = None  # RGB gains on a coarse grid over the rectified picture
    sheet_to_cutter: tuple[Row, Row] = _SAME_FRAME
    # Left out when absent, so that a calibration without one keeps the id by which records name it.
    empty_belt: EmptyBelt | None = Field(None, exclude_if=lambda belt: belt is None)

    @property
    def knows_cutter(self) -> bool:
        return self.sheet_to_cutter != _SAME_FRAME

    @field_validator("flat")
    @classmethod
    def _is_a_grid(cls, flat: list[list[Row]] | None) -> list[list[Row]] | None:
        if flat and not all(row and len(row) == len(flat[0]) for row in flat):
            raise UserError("its rows must be of one length, and not empty")
        return flat

    @property
    def id(self) -> str:
        """A short hash of its content."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:12]

    @classmethod
    def read(cls, path: Path) -> "Calibration":
        try:
            return cls.model_validate_json(read_text(path))
        except ValidationError as error:
            raise UserError(f"{path} is not a calibration: {explain(error)}") from None


class Rectifier:
    """Makes a camera's picture true to scale and evenly lit, with the belt travelling up it."""

    def __init__(self, calibration: Calibration) -> None:
        self._calibration = calibration
        self._maps = None
        self._gains = None
        size = calibration.rectified_px
        if not calibration.lens or not size:
            return
        x_mm, y_mm = (np.arange(side) * calibration.mm_per_px for side in size)
        grid_mm = np.stack(np.meshgrid(x_mm, y_mm), 2)
        grid_px = calibration.lens.project(grid_mm).astype(np.float32)
        self._maps = cv2.convertMaps(grid_px, None, cv2.CV_16SC2)
        if calibration.flat:
            gains = cv2.resize(np.array(calibration.flat, np.float32), size, interpolation=cv2.INTER_CUBIC)
            self._gains = cv2.convertScaleAbs(gains, alpha=_UNIT_GAIN)

    def __call__(self, picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """Takes and gives (H, W, 3) RGB. With no lens, the picture is only turned."""
        lens = self._calibration.lens
        if not lens or not self._maps:
            return self._turned(picture)
        height, width = picture.shape[:2]
        if (width, height) != lens.frame_px:
            raise UserError(f"the calibration is for frames of {lens.frame_px} px, not {(width, height)}")
        rectified = cv2.remap(picture, *self._maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        if self._gains is not None:
            rectified = cv2.multiply(rectified, self._gains, scale=1 / _UNIT_GAIN)
        return np.asarray(rectified, np.uint8)

    def _turned(self, picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
        travel = self._calibration.travel
        if travel == "up":
            return picture
        return np.asarray(cv2.rotate(picture, _UPRIGHT[travel]), np.uint8)
