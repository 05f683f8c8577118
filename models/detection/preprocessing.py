"""Puts a picture in the pose and at the scale that a detector wants. The line and every data set go through this."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from models.detection.direction import runs_across
from models.detection.tone import divisible, sample_pixels, wood_colour

_MOST_SCALE_ERROR = 0.05  # the detector was trained to take this as it comes


@dataclass(frozen=True)
class DetectorInput:
    """An (H, W, 3) RGB picture at the detector's scale, with the grain running down and anything but wood dark."""

    picture: NDArray[np.uint8]
    colour: NDArray[np.float32]  # of its wood
    to_source: NDArray[np.floating]  # 3 × 3, from its pixels to those of the picture that it was made from

    @classmethod
    def of(
        cls,
        wood: NDArray[np.uint8],
        colour: NDArray[np.float32],
        to_source: NDArray[np.floating],
        zoom: float,
        across: bool,
    ) -> "DetectorInput":
        """`zoom` is the picture's mm/px over the detector's. With `across`, its grain runs from side to side."""
        if abs(zoom - 1) > _MOST_SCALE_ERROR:
            method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
            wood = cv2.resize(wood, None, fx=zoom, fy=zoom, interpolation=method)
            step = 1 / zoom
            shift = (step - 1) / 2  # pixels are counted from their centres
            to_source = to_source @ [[step, 0, shift], [0, step, shift], [0, 0, 1]]
        if across:
            wood = cv2.transpose(wood)
            to_source = to_source[:, [1, 0, 2]]
        return cls(wood, divisible(colour), to_source)

    @classmethod
    def of_whole(cls, picture: NDArray[np.uint8], zoom: float = 1) -> "DetectorInput":
        """For a picture in which no sheet has been outlined."""
        height, width = picture.shape[:2]
        top, left = height // 6, width // 6  # the rim may be belt
        middle = picture[top : height - top, left : width - left]
        colour = wood_colour(sample_pixels(picture))
        return cls.of(picture, colour, np.eye(3), zoom, runs_across(middle))

    def posed_mask(self, mask: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """A mask of the source picture, lying as this picture does."""
        height, width = self.picture.shape[:2]
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(mask, self.to_source[:2], (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)
