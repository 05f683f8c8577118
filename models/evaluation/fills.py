"""How close a fill is to the true picture."""

import cv2
import numpy as np
from numpy.typing import NDArray
from skimage.metrics import structural_similarity

Picture = NDArray[np.float32]  # (H, W, 3) RGB from 0 to 1

_LEAST_ERROR = 1e-5  # so that a perfect fill has a finite score
_RIM_PX = 8  # of the picture, where the filters would read past its edge
_CONTRAST_FLOOR = 0.05  # grey levels


def measure(filled: Picture, truth: Picture, hole: NDArray[np.bool_]) -> dict[str, float]:
    """PSNR in the hole and overall, SSIM, ISNR, and `grain_error`: how far off the fine contrast is, as a log ratio."""
    error = max(float(np.square(filled - truth)[hole].mean()), _LEAST_ERROR)
    contrast_ratios = _contrasts(filled, hole) / _contrasts(truth, hole)
    blanked = float(np.square(truth)[hole].mean())
    ssim = structural_similarity(
        filled, truth, data_range=1, channel_axis=2, gaussian_weights=True, use_sample_covariance=False
    )
    return {
        "hole_psnr": -10 * np.log10(error),
        "psnr": -10 * np.log10(error * hole.mean()),
        "ssim": float(ssim),
        "grain_error": float(np.abs(np.log(contrast_ratios)).mean()),
        "isnr": 10 * np.log10(max(blanked, _LEAST_ERROR) / error),  # the gain over leaving the hole black
    }


def _contrasts(picture: Picture, hole: NDArray[np.bool_]) -> NDArray[np.float64]:
    """The mean size of the second difference inside the hole, over 1, 2 and 4 px in four directions."""
    inside = np.pad(hole[_RIM_PX:-_RIM_PX, _RIM_PX:-_RIM_PX], _RIM_PX).view(np.uint8)
    sizes = []
    for step in 1, 2, 4:
        grey = cv2.GaussianBlur(255 * picture.mean(2), (0, 0), step / 2)
        for y, x in (0, step), (step, 0), (step, step), (step, -step):
            kernel = np.zeros((2 * step + 1, 2 * step + 1), np.float32)
            kernel[step - y, step - x] = 1
            kernel[step, step] = -2
            kernel[step + y, step + x] = 1
            differences = np.abs(cv2.filter2D(grey, -1, kernel))
            sizes.append(cv2.mean(differences, inside)[0] + _CONTRAST_FLOOR)
    return np.array(sizes)
