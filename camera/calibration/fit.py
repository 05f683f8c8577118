"""Fits a calibration to pictures of the board and of a white target, and the cutter's frame to test punches."""

from itertools import permutations

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from camera.calibration.model import Calibration, Lens, Rectifier
from camera.geometry import Affine, Points, apply_homography, pixel_size_mm
from configs import UserError

_LEAST_MOVE_MM = 100
_MOST_TURN = 0.02  # the sine of the board's turn between the first two views
_LEAST_COVER = 0.7  # of the view
_MOST_ERROR_MM = 0.3
_MOST_PUNCH_ERROR_MM = 1.5
_MOST_CUTTER_STRETCH = 0.05
_FLAT_CELLS = 24
_BRIGHTEST_WHITE = 250
_MOST_GAIN = 1.99  # that the rectifier's bytes can hold
_POINTS_PER_EDGE = 9

# Where each unknown lies in the vector that is fitted.
_HOMOGRAPHY = slice(0, 8)  # its ninth value is 1
_CENTRE = slice(8, 10)
_RADIAL = slice(10, 13)
_POSES = slice(13, None)  # an angle, x and y for each board after the first


def fit_lens(views: list[tuple[Points, Points]], frame_px: tuple[int, int]) -> tuple[Calibration, float]:
    """From the board lying on the belt, as `Board.find` saw it. The belt carried it from the first view to the second.

    Returns the calibration and its root mean square error in mm. All views share one plane, which leaves the focal
    length unknown, but the belt is all that needs measuring.
    """
    boards_mm = [board for board, _ in views]
    seen_px = np.concatenate([pixels for _, pixels in views])
    cover = cv2.contourArea(cv2.convexHull(seen_px.astype(np.float32))) / np.prod(frame_px)
    if len(views) < 2 or cover < _LEAST_COVER:
        raise UserError(f"the boards span only {cover:.0%} of the view: add pictures with the board in each corner")

    def errors_px(values: Points) -> Points:
        lens, poses = _unpack(values, frame_px)
        on_belt = [apply_homography(pose, board) for pose, board in zip(poses, boards_mm, strict=True)]
        errors = lens.project(np.concatenate(on_belt)) - seen_px
        return np.append(errors, values[_CENTRE])  # a lens with no distortion has no centre to find

    result = least_squares(errors_px, _first_guess(views, frame_px), x_scale="jac")
    lens, poses = _unpack(result.x, frame_px)
    calibration = _upright(lens, _belt_turn(boards_mm[0], poses[1]))
    error_px = float(np.sqrt(2 * np.square(result.fun).mean()))  # each corner has two residuals
    error_mm = error_px * calibration.mm_per_px
    if error_mm > _MOST_ERROR_MM:
        raise UserError(f"the corners fit only to {error_mm:.2f} mm: the board must lie flat, still and in focus")
    return calibration, error_mm


def _first_guess(views: list[tuple[Points, Points]], frame_px: tuple[int, int]) -> Points:
    """With no distortion and no perspective. Until `_upright`, the belt's frame is the first board's."""
    first_mm, first_px = views[0]
    belt_to_ideal = _fit_affine(first_mm, _to_ideal(first_px, frame_px))
    ideal_to_belt = np.linalg.inv(belt_to_ideal)
    poses = []
    for board_mm, pixels in views[1:]:
        pose = _fit_affine(board_mm, apply_homography(ideal_to_belt, _to_ideal(pixels, frame_px)))
        angle = np.arctan2(pose[1, 0], pose[0, 0])
        poses += [angle, pose[0, 2], pose[1, 2]]
    values = np.zeros(_POSES.start + len(poses))
    values[_HOMOGRAPHY] = belt_to_ideal.ravel()[:-1]
    values[_POSES] = poses
    return values


def _unpack(values: Points, frame_px: tuple[int, int]) -> tuple[Lens, list[Affine]]:
    """The lens, and each board's pose on the belt."""
    lens = Lens(
        frame_px=frame_px,
        belt_to_ideal=np.append(values[_HOMOGRAPHY], 1).reshape(3, 3).tolist(),
        centre=values[_CENTRE].tolist(),
        radial=values[_RADIAL].tolist(),
    )
    later_poses = [_rigid(angle, x, y) for angle, x, y in values[_POSES].reshape(-1, 3)]
    return lens, [np.eye(3), *later_poses]


def _to_ideal(pixels: Points, frame_px: tuple[int, int]) -> Points:
    """To half-widths of the frame, from its middle."""
    return (pixels - np.array(frame_px) / 2) / (frame_px[0] / 2)


def _belt_turn(board_mm: Points, second_pose: Affine) -> Affine:
    """The turn that sets y against the way that the belt carried the board."""
    middle = board_mm.mean(0)
    move_x, move_y = apply_homography(second_pose, middle) - middle
    if np.hypot(move_x, move_y) < _LEAST_MOVE_MM or abs(second_pose[1, 0]) > _MOST_TURN:
        raise UserError(
            f"between the first two pictures, the belt alone must carry the board {_LEAST_MOVE_MM} mm or more"
        )
    return _rigid(np.arctan2(move_x, -move_y), 0, 0)


def _upright(lens: Lens, turn: Affine) -> Calibration:
    """Turns the belt's frame, and moves its origin to the corner of the largest upright rectangle in view."""
    matrix = np.array(lens.belt_to_ideal) @ turn
    turned = lens.model_copy(update={"belt_to_ideal": matrix.tolist()})
    low_mm, high_mm = _inner_rectangle(_edges_on_belt(turned))
    middle_mm = (low_mm + high_mm) / 2
    mm_to_px = turned.project(middle_mm + np.eye(2)) - turned.project(middle_mm)
    mm_per_px = round(pixel_size_mm(mm_to_px), 4)
    from_corner = matrix @ _rigid(0, *low_mm)
    placed = Lens.model_validate(lens.model_dump() | {"belt_to_ideal": from_corner.tolist()})
    rectified_px = ((high_mm - low_mm) // mm_per_px).astype(int).tolist()
    return Calibration(mm_per_px=mm_per_px, lens=placed, rectified_px=rectified_px)


def _edges_on_belt(lens: Lens) -> Points:
    """(4, points, 2): where the frame's four edges lie, in mm. The distortion has no inverse in closed form."""
    along = np.linspace(0, 1, _POINTS_PER_EDGE)
    zeros = np.zeros_like(along)
    ones = np.ones_like(along)
    unit_edges = [np.column_stack(edge) for edge in ((along, zeros), (along, ones), (zeros, along), (ones, along))]
    edges_px = np.array(unit_edges) * (np.array(lens.frame_px) - 1)

    def errors_px(flat_mm: Points) -> Points:
        return (lens.project(flat_mm.reshape(edges_px.shape)) - edges_px).ravel()

    undistorted = apply_homography(np.linalg.inv(lens.belt_to_ideal), _to_ideal(edges_px, lens.frame_px))
    return least_squares(errors_px, undistorted.ravel()).x.reshape(edges_px.shape)


def _inner_rectangle(edges: Points) -> tuple[Points, Points]:
    """The low and high corners of the upright rectangle that lies inside four bowed edges."""
    low = np.zeros(2)
    high = np.zeros(2)
    for axis in 0, 1:
        places = edges[..., axis]
        middles = places.mean(1)
        low[axis] = places[middles.argmin()].max()
        high[axis] = places[middles.argmax()].min()
    return low, high


def fit_flat(calibration: Calibration, white: NDArray[np.uint8]) -> Calibration:
    """Adds the flat field, from an RGB picture of a white target that fills the view."""
    rectify = Rectifier(calibration.model_copy(update={"flat": None}))
    rectified = rectify(white).astype(np.float32)
    light = cv2.resize(rectified, (_FLAT_CELLS, _FLAT_CELLS), interpolation=cv2.INTER_AREA)
    if light.max() > _BRIGHTEST_WHITE:
        raise UserError("the white target is overexposed: shorten the exposure for this one picture")
    gains = np.median(light) / np.maximum(light, 1)
    if gains.max() > _MOST_GAIN:
        raise UserError("part of the view is less than half as bright as the rest: the white target must fill the view")
    flat = gains.astype(float).round(4).tolist()
    return Calibration.model_validate(calibration.model_dump() | {"flat": flat})


def fit_cutter(calibration: Calibration, holes_mm: Points, commanded_mm: Points) -> tuple[Calibration, float]:
    """From holes on a sheet, in any order, and where the cutter was told to punch. Returns the worst error too."""
    if not 4 <= len(commanded_mm) <= 7:
        raise UserError("give 4 to 7 test punches")
    if len(holes_mm) != len(commanded_mm):
        raise UserError(f"the sheet shows {len(holes_mm)} holes for {len(commanded_mm)} test punches")
    fits = []
    for order in permutations(holes_mm):
        holes = np.array(order)
        matrix = _fit_affine(holes, commanded_mm)
        stretches = np.linalg.svd(matrix[:2, :2]).S
        if not np.allclose(stretches, 1, atol=_MOST_CUTTER_STRETCH):
            continue
        misses = apply_homography(matrix, holes) - commanded_mm
        error_mm = float(np.hypot(*misses.T).max())
        if error_mm <= _MOST_PUNCH_ERROR_MM:
            fits.append((matrix, error_mm))
    if not fits:
        raise UserError("the holes do not match the test punches")
    if len(fits) > 1:
        raise UserError("the pattern is symmetric: move one punch")
    matrix, error_mm = fits[0]
    fitted = Calibration.model_validate(calibration.model_dump() | {"sheet_to_cutter": matrix[:2].tolist()})
    return fitted, error_mm


def _rigid(angle: float, x: float, y: float) -> Affine:
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, -sin, x], [sin, cos, y], [0, 0, 1]])


def _fit_affine(source: Points, target: Points) -> Affine:
    """3 × 3, by least squares."""
    homogeneous = np.column_stack([source, np.ones(len(source))])
    solution, *_ = np.linalg.lstsq(homogeneous, target)
    return np.vstack([solution.T, [0, 0, 1]])
