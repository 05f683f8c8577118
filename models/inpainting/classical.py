"""The methods that the papers compare with and that libraries provide."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

Method = Callable[[NDArray[np.uint8], NDArray[np.uint8]], NDArray[np.generic]]


class ClassicalInpainter:
    """An inpainter from a method that fills one 8-bit picture."""

    parameters = 0

    def __init__(self, method: Method) -> None:
        self._method = method

    def fill(self, pictures: NDArray[np.float32], holes: NDArray[np.bool_]) -> NDArray[np.float32]:
        blanked = (pictures * ~holes[..., None] * 255).round().astype(np.uint8)
        fills = [self._method(picture, hole.astype(np.uint8)) for picture, hole in zip(blanked, holes, strict=True)]
        filled = np.stack(fills).astype(np.float32) / 255
        return np.where(holes[..., None], filled, pictures)


def diffusion(picture: NDArray[np.uint8], hole: NDArray[np.uint8]) -> NDArray[np.generic]:
    """OpenCV's Navier-Stokes inpainting."""
    return cv2.inpaint(picture, hole, 3, cv2.INPAINT_NS)


def patchmatch(picture: NDArray[np.uint8], hole: NDArray[np.uint8]) -> NDArray[np.generic]:
    from patchmatch import patch_match  # of the `train` extra

    patch_match.set_random_seed(0)
    return patch_match.inpaint(picture, hole, patch_size=3)
