"""Maps between frames of reference in the plane."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Affine = NDArray[np.floating]  # 3 × 3, or its first two rows
Points = NDArray[np.floating]  # (..., 2): x and y


def apply_affine(matrix: ArrayLike, points: ArrayLike) -> Points:
    """Maps (..., 2) points by a 2 × 3 or 3 × 3 matrix."""
    affine = np.asarray(matrix)
    return np.asarray(points) @ affine[:2, :2].T + affine[:2, 2]


def apply_homography(matrix: ArrayLike, points: ArrayLike) -> Points:
    """Maps (..., 2) points by a 3 × 3 matrix, with perspective."""
    projective = np.asarray(matrix)
    depth = np.asarray(points) @ projective[2, :2] + projective[2, 2]
    return apply_affine(projective, points) / depth[..., None]


def pixel_size_mm(mm_to_px: ArrayLike) -> float:
    """The scale of a map from millimetres to pixels."""
    px_per_mm2 = abs(np.linalg.det(np.asarray(mm_to_px)[:2, :2]))
    return float(px_per_mm2**-0.5)
