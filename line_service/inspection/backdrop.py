"""Tells the belt from the wood by colour alone: a dark belt, a coloured one, a backlight, or none in view."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from camera.belt_colour import SAME, Colour, belt_colour
from line_service.domain.codes import Reason
from line_service.domain.errors import NotInspectedError
from models.detection.tone import sample_pixels, wood_colour

_SAMPLES_PER_SIDE = 80
_LEAST_SHEET = 0.02  # of the picture
_EDGE = 0.3  # of the way from belt to wood


@dataclass(frozen=True)
class Backdrop:
    wood: Colour
    belt: Colour | None

    def like_belt(self, picture: NDArray[np.uint8], share: float = _EDGE, least: float = 10) -> NDArray[np.uint8]:
        """255 where a pixel is within `share` of the way from the belt's colour to the wood's."""
        if self.belt is None:
            return np.zeros(picture.shape[:2], np.uint8)
        reach = np.maximum(share * np.abs(self.wood - self.belt), least)
        return np.asarray(
            cv2.inRange(picture, tuple((self.belt - reach).tolist()), tuple((self.belt + reach).tolist())), np.uint8
        )


def find_backdrop(picture: NDArray[np.uint8]) -> Backdrop:
    step = max(1, max(picture.shape) // _SAMPLES_PER_SIDE)
    pixels = sample_pixels(picture)
    belt = belt_colour(
        np.concatenate(
            [picture[[0, -1], :: -(-step // 4)].reshape(-1, 3), picture[:: -(-step // 4), [0, -1]].reshape(-1, 3)]
        ),
        pixels,
    )
    if belt is not None:
        pixels_of_wood = pixels[np.abs(pixels - belt).max(1) > SAME]
        if len(pixels_of_wood) < _LEAST_SHEET * len(pixels):
            raise NotInspectedError(
                Reason.BLACK_FRAME if belt.max() < 8 else Reason.BLOWN_OUT if belt.min() > 245 else Reason.NO_SHEET
            )
        pixels = pixels_of_wood
    # A belt with a sheen or stains would otherwise pass for the wood when there is little of that.
    return Backdrop(wood_colour(pixels, dark_belt=belt is not None and belt.max() < 60), belt)
