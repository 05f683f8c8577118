"""How close a fill is to the true picture."""

import cv2
import numpy as np
from numpy.typing import NDArray
from skimage.metrics import structural_similarity

Picture = NDArray[np.float32]  # RGB from 0 to 1


def measure(filled: Picture, truth: Picture, hole: NDArray[np.bool_]) -> dict[str, float]:
    error = max(float(np.square(filled - truth)[hole].mean()), 1e-5)
    blanked = float(np.square(truth)[hole].mean())
    ssim = structural_similarity(
        filled, truth, data_range=1, channel_axis=2, gaussian_weights=True, use_sample_covariance=False
    )
    return {
        "hole_psnr": -10 * np.log10(error),
        "psnr": -10 * np.log10(error * hole.mean()),
        "ssim": float(ssim),
        "grain_error": float(np.abs(np.log(_contrasts(filled, hole) / _contrasts(truth, hole))).mean()),
        "isnr": 10 * np.log10(max(blanked, 1e-5) / error),  # the gain over leaving the hole black
    }


def _contrasts(picture: Picture, hole: NDArray[np.bool_]) -> NDArray[np.float64]:
    """The mean size of the second difference inside the hole, over 1, 2 and 4 px in four directions."""
    inside = np.pad(hole[8:-8, 8:-8], 8).view(np.uint8)
    sizes = []
    for step in 1, 2, 4:
        grey = cv2.GaussianBlur(255 * picture.mean(2), (0, 0), step / 2)
        for y, x in (0, step), (step, 0), (step, step), (step, -step):
            kernel = np.zeros((2 * step + 1,) * 2, np.float32)
            kernel[[step - y, step, step + y], [step - x, step, step + x]] = 1, -2, 1
            sizes.append(cv2.mean(np.abs(cv2.filter2D(grey, -1, kernel)), inside)[0] + 0.05)
    return np.array(sizes)
