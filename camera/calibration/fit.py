"""Fits a calibration to pictures of the board and of a white target, and the cutter's frame to test punches."""

from itertools import permutations

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from camera.calibration.model import Calibration, Lens, Rectifier
from camera.geometry import Points, apply_homography
from configs import UserError

_LEAST_MOVE_MM, _LEAST_COVER, _MOST_ERROR_MM = 100, 0.7, 0.3
_MOST_PUNCH_ERROR_MM = 1.5
_FLAT_CELLS = 24


def fit_lens(views: list[tuple[Points, Points]], frame_px: tuple[int, int]) -> tuple[Calibration, float]:
    """From the board lying on the belt, as `Board.find` saw it. The belt carried it from the first view to the second.

    Returns the calibration and its root mean square error in mm. All views share one plane, which leaves the focal
    length unknown, but the belt is all that needs measuring.
    """
    seen = np.concatenate([pixels for _, pixels in views])
    cover = cv2.contourArea(cv2.convexHull(seen.astype(np.float32))) / np.prod(frame_px)
    if len(views) < 2 or cover < _LEAST_COVER:
        raise UserError(f"the boards span only {cover:.0%} of the view: add pictures with the board in each corner")
    ideal = [(pixels - np.array(frame_px) / 2) / (frame_px[0] / 2) for _, pixels in views]
    first = _fit_affine(views[0][0], ideal[0])
    to_belt = np.linalg.inv(first)
    poses = [
        _fit_affine(board, apply_homography(to_belt, points)) for (board, _), points in zip(views, ideal, strict=True)
    ]
    start = [[np.arctan2(pose[1, 0], pose[0, 0]), *pose[:2, 2]] for pose in poses[1:]]

    def unpack(values: Points) -> tuple[Lens, list[Points]]:
        matrix = np.append(values[:8], 1).reshape(3, 3).tolist()
        lens = Lens(
            frame_px=frame_px, belt_to_ideal=matrix, centre=values[8:10].tolist(), radial=values[10:13].tolist()
        )
        return lens, [np.eye(3), *(_rigid(*pose) for pose in values[13:].reshape(-1, 3))]

    def errors_px(values: Points) -> Points:
        lens, placed = unpack(values)
        on_belt = np.concatenate(
            [apply_homography(pose, board) for pose, (board, _) in zip(placed, views, strict=True)]
        )
        return np.append(lens.project(on_belt) - seen, values[8:10])  # a lens with no distortion has no centre to find

    result = least_squares(errors_px, np.concatenate([first.ravel()[:8], np.zeros(5), np.ravel(start)]), x_scale="jac")
    lens, placed = unpack(result.x)
    middle = views[0][0].mean(0)
    move = apply_homography(placed[1], middle) - middle
    if np.hypot(*move) < _LEAST_MOVE_MM or abs(placed[1][1, 0]) > 0.02:
        raise UserError(
            f"between the first two pictures, the belt alone must carry the board {_LEAST_MOVE_MM} mm or more"
        )
    calibration = _upright(lens, _rigid(np.arctan2(move[0], -move[1]), 0, 0))
    error_mm = float(np.sqrt(2 * np.square(result.fun).mean())) * calibration.mm_per_px
    if error_mm > _MOST_ERROR_MM:
        raise UserError(f"the corners fit only to {error_mm:.2f} mm: the board must lie flat, still and in focus")
    return calibration, error_mm


def _upright(lens: Lens, turn: Points) -> Calibration:
    """Turns the belt's frame, and moves its origin to the corner of the largest upright rectangle in view."""
    matrix, size = np.array(lens.belt_to_ideal) @ turn, np.array(lens.frame_px)
    turned = lens.model_copy(update={"belt_to_ideal": matrix.tolist()})
    along = np.linspace(0, 1, 9)
    rims = np.array(
        [np.broadcast_arrays(*side) for side in ((along, 0), (along, 1), (0, along), (1, along))]
    ).transpose(0, 2, 1) * (size - 1)
    guess = apply_homography(np.linalg.inv(matrix), (rims - size / 2) / (size[0] / 2))
    sides = least_squares(
        lambda flat: (turned.project(flat.reshape(rims.shape)) - rims).ravel(), guess.ravel()
    ).x.reshape(rims.shape)
    low = np.array([sides[sides[..., axis].mean(1).argmin(), :, axis].max() for axis in (0, 1)])
    high = np.array([sides[sides[..., axis].mean(1).argmax(), :, axis].min() for axis in (0, 1)])
    steps = turned.project((low + high) / 2 + np.eye(2)) - turned.project((low + high) / 2)
    mm_per_px = round(float(abs(np.linalg.det(steps)) ** -0.5), 4)
    placed = Lens.model_validate(lens.model_dump() | {"belt_to_ideal": (matrix @ _rigid(0, *low)).tolist()})
    return Calibration(mm_per_px=mm_per_px, lens=placed, rectified_px=((high - low) // mm_per_px).astype(int).tolist())


def fit_flat(calibration: Calibration, white: NDArray[np.uint8]) -> Calibration:
    rectified = Rectifier(calibration.model_copy(update={"flat": None}))(white).astype(np.float32)
    light = cv2.resize(rectified, (_FLAT_CELLS, _FLAT_CELLS), interpolation=cv2.INTER_AREA)
    if light.max() > 250:
        raise UserError("the white target is overexposed: shorten the exposure for this one picture")
    gains = np.median(light) / np.maximum(light, 1)
    if gains.max() > 1.99:
        raise UserError("part of the view is less than half as bright as the rest: the white target must fill the view")
    return Calibration.model_validate(calibration.model_dump() | {"flat": gains.astype(float).round(4).tolist()})


def fit_cutter(calibration: Calibration, holes_mm: Points, commanded_mm: Points) -> tuple[Calibration, float]:
    """From holes on a sheet, in any order, and where the cutter was told to punch. Returns the worst error too."""
    if not 4 <= len(commanded_mm) <= 7:
        raise UserError("give 4 to 7 test punches")
    if len(holes_mm) != len(commanded_mm):
        raise UserError(f"the sheet shows {len(holes_mm)} holes for {len(commanded_mm)} test punches")
    fits = []
    for order in permutations(holes_mm):
        matrix = _fit_affine(np.array(order), commanded_mm)
        if np.allclose(np.linalg.svd(matrix[:2, :2])[1], 1, atol=0.05):
            fits.append((float(np.hypot(*(apply_homography(matrix, np.array(order)) - commanded_mm).T).max()), matrix))
    fits = [fit for fit in fits if fit[0] <= _MOST_PUNCH_ERROR_MM]
    if len(fits) != 1:
        raise UserError(
            "the pattern is symmetric: move one punch" if fits else "the holes do not match the test punches"
        )
    return Calibration.model_validate(calibration.model_dump() | {"sheet_to_cutter": fits[0][1][:2].tolist()}), fits[0][
        0
    ]


def _rigid(angle: float, x: float, y: float) -> Points:
    return np.array([[np.cos(angle), -np.sin(angle), x], [np.sin(angle), np.cos(angle), y], [0, 0, 1]])


def _fit_affine(source: Points, target: Points) -> Points:
    return np.vstack([np.linalg.lstsq(np.column_stack([source, np.ones(len(source))]), target)[0].T, [0, 0, 1]])
