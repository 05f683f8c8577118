import cv2
import numpy as np
import pytest
import shapely

from camera.calibration.model import Calibration
from camera.simulator.flaws import OPEN_KINDS
from camera.simulator.grain import SPECIES
from camera.simulator.scene import BACKLIGHT, DARK_BELT
from line_service.config.product import SheetRules
from line_service.domain.allocator import PlugAllocator
from line_service.inspection.stitching import Picture
from line_service.inspection.templates import drawn
from tests.helpers import scene, with_speck


def call_on(flaw, record):
    truth = shapely.Polygon(flaw.outline_mm).buffer(0)
    return next(
        (d for d in record.defects if shapely.Polygon(d.outline_mm).intersection(truth).area > 0.5 * truth.area), None
    )


@pytest.mark.parametrize("belt", [DARK_BELT, BACKLIGHT, (30, 110, 70)])
@pytest.mark.parametrize("species", SPECIES)
def test_holes_and_splits_are_found_and_measured_on_any_belt(inspect, belt, species):
    for index in range(3):
        sheet = scene(index, belt=belt, species=(species,), flaws_per_sheet=8)
        record = inspect(sheet.picture)
        assert record.size_mm == pytest.approx((406, 406), abs=1.5)
        assert shapely.Polygon(record.outline_mm).area > 0.99 * 406**2  # an open split is not part of the outline
        for flaw in (flaw for flaw in sheet.flaws if flaw.kind in OPEN_KINDS):
            found = call_on(flaw, record)
            assert found and found.kind == flaw.kind
            assert found.length_mm == pytest.approx(np.ptp(flaw.outline_mm, axis=0).max(), rel=0.15, abs=3)


@pytest.mark.parametrize("species", SPECIES)
def test_a_clear_sheet_on_a_dusty_belt_has_no_defects(inspect, species):
    record = inspect(scene(species=(species,), flaws_per_sheet=0).picture)
    assert (record.outcome, record.defects) == ("clear", [])


def noisy(picture):
    return np.clip(picture + np.random.default_rng(0).normal(0, 2, picture.shape), 0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda p: p * 0, "black_frame"),
        (lambda p: p // 16, "black_frame"),
        (lambda p: p | 255, "blown_out"),
        (lambda p: cv2.convertScaleAbs(p, alpha=4), "blown_out"),
        (lambda p: noisy(cv2.GaussianBlur(p, (0, 0), 4)), "blurred"),
        (lambda p: cv2.GaussianBlur(p, (0, 0), 4)[100:-100, 100:-100], "blurred"),
        (lambda p: noisy(cv2.blur(p, (1, 15))), "blurred"),
        (lambda p: noisy(np.full_like(p, DARK_BELT)), "no_sheet"),
        (lambda p: p[:, 60:], "off_picture"),
    ],
)
def test_a_sheet_not_seen_well_is_never_clear(inspect, spoil, reason):
    record = inspect(spoil(scene().picture))
    assert (record.outcome, record.reason, record.patches) == ("not_inspected", reason, [])


def test_a_sheet_of_the_wrong_size_is_not_inspected(inspect):
    assert inspect(scene().picture, rules=SheetRules(sheet_mm=(406, 500))).reason == "wrong_size"


def centres(record):
    return np.array(
        sorted(shapely.Polygon(d.outline_mm).centroid.coords[0] for d in record.defects if "knot" in d.kind)
    )


def test_millimetres_hold_however_the_sheet_lies_and_whatever_the_scale(inspect):
    sheet = scene(3, flaws_per_sheet=6)
    truth = np.array(
        sorted(shapely.Polygon(flaw.outline_mm).centroid.coords[0] for flaw in sheet.flaws if "knot" in flaw.kind)
    )
    padded = cv2.copyMakeBorder(sheet.picture, 103, 100, 109, 100, cv2.BORDER_CONSTANT, value=DARK_BELT)
    turned = cv2.warpAffine(padded, cv2.getRotationMatrix2D((420, 420), 14, 1), (849, 843), borderValue=DARK_BELT)
    fine = cv2.resize(sheet.picture, None, fx=1.6, fy=1.6, interpolation=cv2.INTER_CUBIC)
    assert len(truth) >= 2
    for record in (
        inspect(sheet.picture),
        inspect(padded),
        inspect(turned),
        inspect(fine, calibration=Calibration(mm_per_px=0.686 / 1.6)),
    ):
        assert centres(record) == pytest.approx(truth, abs=1.5)
    assert centres(inspect(sheet.picture[:, ::-1], rules=SheetRules(datum="right"))) == pytest.approx(truth, abs=1.5)
    sideways = inspect(sheet.picture.transpose(1, 0, 2))
    assert sideways.grain == "across" and {patch.angle_deg for patch in sideways.patches} == {0}
    assert np.sort(centres(sideways)[:, ::-1], axis=0) == pytest.approx(np.sort(truth, axis=0), abs=1.5)


def test_lens_dirt_is_not_punched_and_never_raises_the_grade(inspect):
    picture = with_speck(scene(1, flaws_per_sheet=0).picture)
    first = inspect(picture)
    again = inspect(picture, repeats_px=[first.defects[0].camera_px])
    assert (first.outcome, first.grade_after) == ("patch", "sound")
    assert again.defects[0].reason == "lens_dirt" and again.flags == ["lens_dirt"]
    assert (again.patches, again.grade_after) == ([], first.grade_before)


def test_a_hole_in_the_same_place_on_each_leaf_of_a_flitch_is_not_lens_dirt(inspect):
    picture = cv2.circle(scene(flaws_per_sheet=0).picture, (300, 200), 44, DARK_BELT, -1)
    first = inspect(picture)
    again = inspect(picture, repeats_px=[first.defects[0].camera_px])
    assert first.grade_before != "sound" and first.defects[0].through
    assert again == first


def test_a_template_shows_neither_the_defect_nor_the_belt(inspector):
    picture = scene(flaws_per_sheet=0).picture
    for centre in (60, 300), (300, 300):
        cv2.circle(picture, centre, 11, DARK_BELT, -1)
    plan = inspector.plan(Picture(picture), whole=True)
    fitting = inspector.fit(plan, Picture(picture), PlugAllocator([]))
    assert len(fitting.templates) == 2
    for patch in plan.patches:
        tile = fitting.templates[patch.id].picture
        assert tile.shape == (256, 256, 3) and tile[..., 0].min() > 0.5 * np.median(picture[..., 0])
        assert np.argwhere(drawn([patch.outline_mm], fitting.templates[patch.id].mm_to_px)).mean(0) == pytest.approx(
            127.5, abs=0.5
        )


def test_real_wood(veneer, real_wood, tmp_path):
    scores = veneer(
        "evaluate", "--data", real_wood / "timber" / "val", "--out", tmp_path / "report.html", "--json"
    ).json
    assert scores["f1"] > 0.92 and scores["recall_serious"] > 0.93
