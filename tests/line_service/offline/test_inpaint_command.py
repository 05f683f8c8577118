import cv2
import numpy as np
import pytest
from PIL import Image

from tests.helpers import scene

WOOD = scene(flaws_per_sheet=0, frame_px=1024).picture[60:760, 60:660]
HOLE = np.pad(np.ones((30, 20), np.uint8), ((20, 30), (30, 50)))


@pytest.fixture
def inpaint(veneer, tmp_path):
    def run(picture, mask, *options, status=0):
        cv2.imwrite(str(tmp_path / "a.png"), picture)
        cv2.imwrite(str(tmp_path / "mask.png"), mask)
        result = veneer(
            "inpaint", tmp_path / "a.png", tmp_path / "mask.png", "--out", tmp_path / "out", *options, status=status
        )
        return result.err if status else cv2.imread(str(tmp_path / "out" / "a.png"), cv2.IMREAD_UNCHANGED)

    return run


def test_a_hole_larger_than_a_tile_and_on_the_border_shows_no_seams(inpaint):
    hole = np.zeros(WOOD.shape[:2], np.uint8)
    hole[150:600, :400] = 255
    filled = inpaint(WOOD * (hole == 0)[..., None], hole, "--model", "llnet").astype(float)
    assert np.array_equal(filled[hole == 0], WOOD[hole == 0])
    assert np.abs(filled - WOOD)[hole > 0].mean() < 15
    steps, true = (np.abs(np.diff(each[150:600, :400], axis=0)).mean((1, 2)) for each in (filled, WOOD.astype(float)))
    assert steps.max() < np.median(true)  # no row of the fill jumps by as much as the wood's own do


@pytest.mark.parametrize("kind", ["grey", "deep", "alpha"])
def test_depth_and_channels_are_kept(inpaint, kind):
    wood = WOOD[:80, :100]
    picture = {
        "grey": wood[..., 1],
        "deep": wood.astype(np.uint16) * 256 + 3,
        "alpha": np.dstack([wood, wood[..., 0]]),
    }[kind]
    filled = inpaint(picture, HOLE)
    assert (filled.dtype, filled.shape) == (picture.dtype, picture.shape)
    assert np.array_equal(filled[HOLE == 0], picture[HOLE == 0]) and not np.array_equal(filled, picture)
    assert np.array_equal(filled, inpaint(picture, HOLE * 255))
    assert kind != "alpha" or np.array_equal(filled[..., 3], picture[..., 3])


def test_empty_full_and_mismatched_masks(inpaint):
    wood = WOOD[:80, :100]
    assert np.array_equal(inpaint(wood, HOLE * 0), wood)
    assert "whole picture" in inpaint(wood, HOLE | 1, status=1)
    assert "100 × 40 px" in inpaint(wood, HOLE[:40], status=1)


def test_an_exif_turn_is_followed_and_inputs_are_never_overwritten(veneer, inpaint, tmp_path):
    upright, (exif := Image.Exif())[274] = inpaint(WOOD[:80, :100], HOLE), 6
    Image.fromarray(np.rot90(WOOD[:80, :100, ::-1])).save(tmp_path / "turned.png", exif=exif)
    veneer("inpaint", tmp_path / "turned.png", tmp_path / "mask.png", "--out", tmp_path / "out")
    assert np.array_equal(cv2.imread(str(tmp_path / "out" / "turned.png")), upright)
    assert "overwrite" in veneer("inpaint", tmp_path / "a.png", tmp_path / "mask.png", "--out", tmp_path, status=2).err
