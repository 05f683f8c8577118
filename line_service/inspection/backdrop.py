"""Tells the belt from the wood by colour alone: a dark belt, a coloured one, a backlight, or none in view."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from line_service.record import NotInspectedError

Colour = NDArray[np.float32]

_SAMPLES_PER_SIDE = 80
_SAME = 14  # grey levels within which two pixels of belt agree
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
    pixels = picture[step // 2 :: step, step // 2 :: step].reshape(-1, 3).astype(np.float32)
    belt = belt_colour(
        np.concatenate(
            [picture[[0, -1], :: -(-step // 4)].reshape(-1, 3), picture[:: -(-step // 4), [0, -1]].reshape(-1, 3)]
        ),
        pixels,
    )
    if belt is not None:
        pixels_of_wood = pixels[np.abs(pixels - belt).max(1) > _SAME]
        if len(pixels_of_wood) < _LEAST_SHEET * len(pixels):
            raise NotInspectedError(
                "black_frame" if belt.max() < 8 else "blown_out" if belt.min() > 245 else "no_sheet"
            )
        pixels = pixels_of_wood
    if belt is not None and belt.max() < 60:
        # A belt with a sheen or stains would otherwise pass for the wood when there is little of that.
        pixels = pixels[pixels.sum(1) >= 0.45 * np.percentile(pixels.sum(1), 90)]
    return Backdrop(np.median(pixels, axis=0), belt)


def belt_colour(rim: NDArray[np.uint8], pixels: NDArray[np.float32]) -> Colour | None:
    """From the picture's outermost pixels, and a sample of all of them."""
    colours = rim.astype(np.float32)
    brightness, all_brightness = colours.max(1), pixels.max(1)
    dark = np.median(colours[brightness <= np.percentile(brightness, 8)], axis=0)
    near = np.abs(colours - dark).max(1) <= _SAME
    coloured = np.ptp(pixels, axis=1).mean() > 1
    stands_out = dark.max() < 0.4 * np.percentile(all_brightness, 90) or (coloured and _warm(np.median(pixels, axis=0)))
    if dark.max() < 60 and not _warm(dark) and near.mean() >= 0.06 and (stands_out or near.mean() > 0.9):
        return np.asarray(np.median(colours[near], axis=0))
    usual = np.median(colours, axis=0)
    plain = (np.abs(colours - usual).max(1) <= 5).mean() >= 0.45
    if (
        plain
        and not _warm(usual)
        and (coloured or usual.min() > 245 or (np.abs(pixels - usual).max(1) > 40).mean() > 0.3)
    ):
        return np.asarray(usual)
    return None


def _warm(colour: Colour) -> bool:
    """Every species is redder than it is blue."""
    return bool(colour[0] > 24 and colour[0] - colour[2] > 0.15 * colour[0] + 3)
