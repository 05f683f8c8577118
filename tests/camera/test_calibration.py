import cv2
import numpy as np
import pytest

from camera.calibration.board import Board
from camera.calibration.model import Calibration, Rectifier
from configs import UserError
from tests.helpers import scene

SIDE = 2048
MATRIX = np.array([[2900, 0, 1040], [0, 2900, 1010], [0, 0, 1.0]])
DISTORTION = np.array([-0.16, 0.08, 0.0004, -0.0003, 0])
TILT = cv2.Rodrigues(np.array([0.06, -0.04, 0.03]))[0]
PLANE = np.column_stack([TILT[:, :2], [0, 0, 2000]])  # the belt, which travels towards -y


def on_belt(pixels):
    """By OpenCV's camera model, which the product does not use."""
    rays = cv2.undistortPoints(pixels.reshape(-1, 1, 2).astype(float), MATRIX, DISTORTION)
    return cv2.perspectiveTransform(rays, np.linalg.inv(PLANE)).reshape(pixels.shape)


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    folder, board = tmp_path_factory.mktemp("boards"), cv2.GaussianBlur(Board().draw(76, 30), (0, 0), 0.8)
    belt = on_belt(np.stack(np.meshgrid(np.arange(SIDE), np.arange(SIDE)), 2))
    light = 1 - 0.3 * np.square(belt / 1000).sum(2)
    places = [(0, 250, 0.3), (0, -250, 0.3), *((x, y, 0.02) for x in (-490, 0, 490) for y in (-540, 0, 540))]
    for number, (x, y, turn) in enumerate(places):
        local = (belt - (x, y)) @ [[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]
        seen = cv2.remap(
            board, (2 * local + np.array(board.shape[::-1]) / 2).astype(np.float32), None, cv2.INTER_LINEAR
        )
        cv2.imwrite(str(folder / f"{number:02}.png"), (20 + 0.8 * seen * light).astype(np.uint8))
    cv2.imwrite(str(folder / "white.png"), (light[..., None] * (200, 220, 230)).astype(np.uint8))
    return folder


def test_true_millimetres_everywhere_in_view(veneer, pictures, tmp_path):
    veneer("calibrate", "camera", pictures, "--white", pictures / "white.png", "--out", tmp_path / "c.json")
    calibration = Calibration.read(tmp_path / "c.json")
    grid = np.stack(
        np.meshgrid(*(np.linspace(0, side * calibration.mm_per_px, 30) for side in calibration.rectified_px)), 2
    )
    seen = calibration.lens.project(grid)
    errors = on_belt(seen) - grid  # no turn is taken out: the y axis must be the belt's own
    assert np.hypot(*(errors - errors.mean((0, 1))).T).max() < 0.5
    assert seen.min() > -2 and seen.max() < SIDE + 2 and min(calibration.rectified_px) > 1850
    white = Rectifier(calibration)(cv2.imread(str(pictures / "white.png"), cv2.IMREAD_COLOR_RGB))
    assert np.ptp(np.percentile(white, [1, 99])) < 12


def test_poor_sets_of_pictures_are_refused(veneer, pictures, tmp_path):
    files, out = sorted(pictures.iterdir()), ("--out", tmp_path / "c.json")
    assert "add pictures" in veneer("calibrate", "camera", *files[:2], *out, status=2).err
    assert "does not show the board" in veneer("calibrate", "camera", *files[-2:], *out, status=2).err
    assert "belt alone" in veneer("calibrate", "camera", *files[1:-1], *out, status=2).err


def test_the_printed_board_is_found(veneer, tmp_path):
    veneer("calibrate", "board", "--out", tmp_path / "board.pdf")
    veneer("calibrate", "board", "--out", tmp_path / "board.png")
    assert len(Board().find(cv2.resize(cv2.imread(str(tmp_path / "board.png")), None, fx=0.3, fy=0.3), "")[0]) == 54


def test_the_cutters_frame_from_test_punches(veneer, tmp_path):
    sheet, holes = scene(flaws_per_sheet=0), np.array([[50, 60], [330, 50], [300, 340], [70, 250.0]])
    for centre in holes @ sheet.mm_to_px[:2, :2].T + sheet.mm_to_px[:2, 2]:
        cv2.ellipse(sheet.picture, (centre.tolist(), (36, 58), 0), (17, 25, 26), -1)
    cv2.imwrite(str(tmp_path / "holes.png"), sheet.picture[..., ::-1])
    (config := tmp_path / "line.toml").write_text("camera.mm_per_px = 0.686")
    commanded = [f"--at={y + 12},{500 - x}" for x, y in holes]
    veneer("calibrate", "cutter", tmp_path / "holes.png", *commanded, "--config", config, "--out", tmp_path / "c.json")
    assert np.array(Calibration.read(tmp_path / "c.json").sheet_to_cutter) @ [200, 200, 1] == pytest.approx(
        [212, 300], abs=0.7
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"mm_per_px": 1}'.encode("utf-16"), "not UTF-8"),
        (b"{", "Invalid JSON"),
        (b'{"mm_per_px": 1, "rectified_px": [-5, 5]}', "rectified_px"),
        (b'{"mm_per_px": 1, "flat": [[[1, 1, 1]], []]}', "of one length"),
    ],
    ids=range(4),
)
def test_a_bad_calibration_file_is_named(tmp_path, content, cause):
    (tmp_path / "c.json").write_bytes(content)
    with pytest.raises(UserError, match=rf"c\.json.*{cause}"):
        Calibration.read(tmp_path / "c.json")
