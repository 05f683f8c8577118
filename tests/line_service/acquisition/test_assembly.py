"""A free-running camera over a belt of long sheets."""

from functools import cache

import cv2
import numpy as np
import pytest
import shapely

from camera.calibration.model import Calibration, Rectifier
from camera.formats import RawFrame
from camera.simulator.scene import DARK_BELT, Setup, render
from camera.sources import Fault, Shot
from line_service.acquisition.continuous import Continuous
from line_service.acquisition.triggered import FramePerSheet
from line_service.grading.planner import plan
from line_service.inspection.stitching import stitch

SCALE, SIDE = Calibration(mm_per_px=0.686), 700


@cache
def belt():
    """Two sheets of over two frames' length with two short ones between them, and each one's truth."""
    sizes = [(400, 1000), (400, 130), (400, 130), (400, 1000)]
    scenes = [
        render(Setup(1600, sheet_mm=size, flaws_per_sheet=size[1] / 30), 5, index) for index, size in enumerate(sizes)
    ]
    pieces = [np.full((900, SIDE, 3), DARK_BELT, np.uint8)]
    for each, (width, length) in zip(scenes, sizes, strict=True):
        x, y, _ = (each.mm_to_px @ [width / 2, length / 2, 1]).astype(int)
        half = int(length / 0.686 / 2) + 50
        pieces.append(each.picture[max(y - half, 0) : y + half, x - SIDE // 2 : x + SIDE // 2])
    return np.concatenate([*pieces, pieces[0], pieces[0]]), scenes


def watch(steps_px, told_px, lose=(), sideways=0):
    """The belt moves by each step, while the odometer counts `told_px` for every one."""
    assembler, rng, seen = Continuous(SCALE, 1500), np.random.default_rng(0), []
    for number, top in enumerate(np.cumsum(steps_px)):
        if top + SIDE > len(belt()[0]):
            break
        if number in lose:
            assembler.fault(Fault("lost_frames", 1), 0, 0, None)
            continue
        frame = cv2.warpAffine(
            belt()[0], np.array([[1.0, 0, sideways], [0, 1, -top]]), (SIDE, SIDE), borderValue=DARK_BELT
        )
        frame = cv2.add(frame, rng.normal(0, 1.5, frame.shape).round(), dtype=cv2.CV_8U)
        seen += assembler.shot(Shot(RawFrame.from_rgb(frame), number), number * told_px * 0.686)
    return seen


def inspect(inspector, sheet):
    return inspector.plan(stitch(sheet.frames, sheet.tops_px, sheet.rows, Rectifier(SCALE)), whole=True)


@pytest.mark.parametrize(
    "steps",
    [[520 * 1.02] * 20, [520 * 0.98] * 20, [520] * 3 + [300.5, 80, 0, 0, 0, 0, 0, 41.3, 200, 420] + [520] * 20],
    ids=["fast", "slow", "stopping"],
)
def test_each_sheet_is_assembled_once_and_true_to_a_millimetre(inspector, steps):
    sheets = [each for each in watch(steps, 520) if not each.blind]
    assert [sheet.fault for sheet in sheets] == [None] * 4 and 3 <= len(sheets[0].frames) <= 6
    errors = []
    for sheet, truth in zip(sheets, belt()[1], strict=True):
        record = inspect(inspector, sheet)
        for flaw in truth.flaws:
            shape = shapely.Polygon(flaw.outline_mm).buffer(0)
            found = [defect for defect in record.defects if shapely.Polygon(defect.outline_mm).intersects(shape)]
            assert flaw.kind not in ("knot_hole", "crack") or len(found) == 1
            own = [patch for patch in record.patches if found and patch.defect_ids == [found[0].id]]
            if flaw.kind in ("knot_hole", "dead_knot") and len(own) == 1:
                true = found[0].model_copy(update={"id": 1, "outline_mm": flaw.outline_mm.tolist()})
                (wanted,) = plan(record.geometry, [true], inspector.product.recipe, inspector.product.patcher).patches
                errors.append(np.hypot(*np.subtract(own[0].centre_mm, wanted.centre_mm)))
    assert len(errors) >= 3 and max(errors) <= 1, errors


def test_a_missing_frame_spoils_its_sheet_and_no_other():
    seen = watch([520] * 20, 520, lose=[2])
    assert [each.fault for each in seen if not each.blind] == ["lost_frames", None, None, None]
    assert [each.fault for each in seen if each.blind] == ["camera_start", "lost_frames"]


def test_a_sheet_that_leaves_the_view_sideways_is_not_inspected(inspector):
    sheets = [each for each in watch([520] * 20, 520, sideways=90) if not each.blind]
    assert [inspect(inspector, sheet).reason for sheet in sheets] == ["off_picture"] * 4


def test_a_sheet_that_never_ends_holds_no_frames():
    assembler, endless = Continuous(SCALE, 600), np.tile(belt()[0][1100:2100], (12, 1, 1))
    endless[:900] = DARK_BELT
    for number in range(20):
        assembler.shot(Shot(RawFrame.from_rgb(endless[500 * number :][:SIDE]), number), number * 500 * 0.686)
        assert assembler.frames_held <= 4


def test_lost_triggered_frames_are_sheets_and_a_long_loss_is_a_gap():
    assembler, shot = FramePerSheet(), Shot(RawFrame.from_rgb(belt()[0][:8]), 1)
    assembler.shot(shot, 0)
    assert [(s.position_mm, s.fault) for s in assembler.fault(Fault("lost_frames", 2), 4200, 4, 4)] == [
        (1400, "lost_frames"),
        (2800, "lost_frames"),
    ]
    assert assembler.fault(Fault("io_error"), 5000, 5, None) == []
    assert [(s.blind, s.fault) for s in assembler.shot(shot, 9000)] == [(True, "io_error"), (False, None)]
