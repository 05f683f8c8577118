"""Nothing plainly bad leaves as good, and nothing plainly good is held."""

from functools import cache

import cv2
import numpy as np
import pytest
import shapely

from camera.calibration.belt import EmptyBelt
from camera.calibration.model import Calibration
from camera.geometry import apply_affine
from camera.simulator.scene import DARK_BELT, Setup, empty_belt, render
from camera.simulator.troubles import TROUBLES, with_trouble
from line_service.config.recipe import Recipe
from tests.helpers import scene

EN = Recipe.load("en-635-2")
SIDE_PX = 1024
HOLE_PX = 760, 780
GREEN, GREY = (30, 110, 70), (150, 150, 150)


def taught(belt):
    return Calibration(mm_per_px=0.686, empty_belt=EmptyBelt.of([np.clip(belt, 0, 255).astype(np.uint8)]))


@cache
def clear_scene(species="birch", belt=DARK_BELT):
    setup = Setup.filling(SIDE_PX, species=(species,), flaws_per_sheet=0, belt=belt)
    return setup, render(setup, 5, 0)


def sheet(species="birch", belt=DARK_BELT):
    """A clear one with a hole of 18 mm."""
    return cv2.circle(clear_scene(species, belt)[1].picture.copy(), HOLE_PX, 13, belt, -1)


def shaded(picture, cover, gains, soft_px=2):
    share = cv2.GaussianBlur(cover.astype(np.float32), (0, 0), soft_px)[..., None]
    return np.clip(picture * (1 + share * np.subtract(gains, 1)), 0, 255).astype(np.uint8)


def disc(centre, radius_px):
    return cv2.circle(np.zeros((SIDE_PX, SIDE_PX), np.uint8), centre, radius_px, 1, -1)


def is_held(record):
    return record.outcome in ("review", "reject") and not record.patches


def punches_the_hole(record, species="birch"):
    hole_mm = apply_affine(np.linalg.inv(clear_scene(species)[1].mm_to_px), [HOLE_PX])[0]
    hole = shapely.Point(hole_mm).buffer(8)
    return any(shapely.Polygon(patch.outline_mm).covers(hole) for patch in record.patches)


@pytest.mark.parametrize("trouble", TROUBLES)
@pytest.mark.parametrize(("species", "is_taught"), [("birch", False), ("oak", True)])
def test_a_sheet_in_trouble_is_held(inspect, trouble, species, is_taught):
    setup, clear = clear_scene(species)
    belt = {"calibration": taught(empty_belt(setup))} if is_taught else {}
    record = inspect(with_trouble(clear, setup, trouble, np.random.default_rng(1)), recipe=EN, **belt)
    assert is_held(record), record
    assert record.outcome == "reject" or (record.doubts and record.grade_after is None)


def test_ordinary_sheets_are_not_held(inspect):
    outcomes = [inspect(scene(index, flaws_per_sheet=6).picture, recipe=EN).outcome for index in range(40)]
    assert not {"review", "not_inspected"} & set(outcomes)


def test_real_sheets_are_not_held(inspect, real_wood):
    pictures = sorted((real_wood / "sheets" / "images").iterdir())
    records = [inspect(cv2.imread(str(file), cv2.IMREAD_COLOR_RGB), recipe=EN) for file in pictures]
    assert records and all(record.graded for record in records)


RAMP = np.linspace(-1, 1, SIDE_PX)
LIGHTS = {
    "dim": 0.6,
    "vignette": 1 - 0.18 * (RAMP**2 + RAMP[:, None] ** 2)[..., None],
    "slope": (0.87 + 0.13 * RAMP)[:, None],
    "warm": (1, 0.92, 0.78),
}


@pytest.mark.parametrize("light", LIGHTS)
@pytest.mark.parametrize("belt", [DARK_BELT, GREEN])
def test_uneven_light_changes_nothing(inspect, light, belt):
    picture = (sheet(belt=belt) * np.asarray(LIGHTS[light])).astype(np.uint8)
    record = inspect(picture, recipe=EN)
    assert (record.outcome, record.grade_after, len(record.patches)) == ("patch", "I", 1)
    assert punches_the_hole(record)


def test_dark_heartwood_at_the_datum_edge_never_moves_a_punch(inspect):
    setup, clear = clear_scene()
    on_sheet = np.zeros((SIDE_PX, SIDE_PX), np.uint8)
    band_mm = [(0, 0), (35, 0), (35, setup.sheet_mm[1]), (0, setup.sheet_mm[1])]
    cv2.fillPoly(on_sheet, [apply_affine(clear.mm_to_px, band_mm).round().astype(np.int32)], 1)
    picture = shaded(sheet(), on_sheet, (0.28, 0.25, 0.24), soft_px=0.5)
    guessed, known = inspect(picture, recipe=EN), inspect(picture, recipe=EN, calibration=taught(empty_belt(setup)))
    assert all(is_held(record) or punches_the_hole(record) for record in (guessed, known))
    assert known.size_mm == pytest.approx(setup.sheet_mm, abs=3)


def test_a_taught_belt_may_be_worn(inspect):
    worn = np.where(np.abs(RAMP) < 0.5, 22, 0)[:, None] + np.full((SIDE_PX, SIDE_PX, 3), DARK_BELT)
    bare = np.abs(sheet().astype(int) - DARK_BELT).max(2, keepdims=True) < 12
    picture = np.where(bare, worn, sheet()).astype(np.uint8)
    assert punches_the_hole(inspect(picture, recipe=EN, calibration=taught(worn)))

    picture[:, 500:520] = worn[:, 500:520]
    broken = inspect(picture, recipe=EN, calibration=taught(worn))
    assert (broken.outcome, broken.reason) == ("review", "second_piece")


def test_the_line_notices_other_light_and_another_belt(inspect):
    calibration = taught(empty_belt(clear_scene(belt=GREEN)[0]))
    assert inspect(sheet(belt=GREEN), calibration=calibration).flags == []
    dim = inspect((sheet(belt=GREEN) * 0.65).astype(np.uint8), calibration=calibration)
    assert dim.flags == ["belt_drift"] and punches_the_hole(dim)
    assert inspect(sheet(belt=(160, 60, 40)), calibration=calibration).reason == "belt_changed"


def test_two_sheets_side_by_side_are_held(inspect):
    picture = sheet()
    picture[:, 480:560] = DARK_BELT
    record = inspect(picture, recipe=EN)
    assert (record.outcome, record.reason) == ("review", "second_piece")


@pytest.mark.parametrize("radius_px", [90, 150, 220])
def test_something_large_and_dark_is_one_defect_at_its_true_size(inspect, radius_px):
    record = inspect(shaded(clear_scene()[1].picture, disc((450, 450), radius_px), (0.5, 0.42, 0.36)), recipe=EN)
    assert is_held(record) and len(record.defects) == 1
    assert record.defects[0].length_mm == pytest.approx(2 * radius_px * 0.686, rel=0.12)


def test_a_punch_takes_the_dark_wood_round_a_hole_too(inspect):
    picture = shaded(clear_scene()[1].picture, disc(HOLE_PX, 24), (0.42, 0.36, 0.32), soft_px=1)
    record = inspect(cv2.circle(picture, HOLE_PX, 8, DARK_BELT, -1), recipe=EN)
    assert [defect.length_mm for defect in record.defects] == pytest.approx([48 * 0.686], abs=4)


def test_a_label_of_the_woods_colour_is_held(inspect):
    picture = sheet("oak")
    picture[300:400, 300:440] = np.median(picture[300:400, 300:440], axis=(0, 1))
    assert inspect(picture, recipe=EN).reason == "unexplained"


def test_an_offcut_lying_across_the_sheet_is_held(inspect, real_wood):
    picture = cv2.imread(str(real_wood / "veneer" / "train" / "oak.jpg"), cv2.IMREAD_COLOR_RGB)[:SIDE_PX, :SIDE_PX]
    assert inspect(picture, whole=False, recipe=EN).graded
    picture[200:560, 200:560] = np.rot90(picture[200:560, 200:560].copy())
    assert inspect(picture, whole=False, recipe=EN).reason == "unexplained"


def test_an_empty_dusty_belt_is_no_sheet(inspect):
    rng = np.random.default_rng(0)
    picture = rng.normal((70, 58, 46), 1.5, (SIDE_PX, SIDE_PX, 3)).astype(np.uint8)
    for centre in rng.integers(0, SIDE_PX, (200, 2)).tolist():
        cv2.circle(picture, centre, 2, (190, 150, 100), -1)
    assert inspect(picture, whole=False).reason == "no_sheet"


def test_dark_wood_with_no_belt_in_view_has_no_holes(inspect):
    record = inspect((clear_scene("walnut")[1].picture[150:-150, 150:-150] * 0.7).astype(np.uint8), whole=False)
    assert record.graded
    assert not any(defect.through for defect in record.defects)
    assert record.flags == ["off_picture"]


def test_a_pale_table_is_not_graded_with_the_board_on_it(inspect):
    picture = np.full((SIDE_PX, SIDE_PX, 3), (228, 226, 220), np.uint8)
    picture[150:850, 350:650] = clear_scene("oak")[1].picture[150:850, 350:650]
    assert inspect(picture).size_mm == pytest.approx((300 * 0.686, 700 * 0.686), abs=2)
