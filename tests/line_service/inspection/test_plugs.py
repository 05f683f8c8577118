import json
from itertools import combinations, pairwise

import cv2
import numpy as np
import pytest
import shapely

from line_service.domain.allocator import Feeder, PlugAllocator
from line_service.domain.fitting import Plug
from line_service.inspection.plugs import Stock
from line_service.inspection.templates import Template
from tests.helpers import scene

OVAL = cv2.ellipse(np.zeros((256, 256), np.uint8), ((127.5, 127.5), (36, 58), 0), 1, -1) > 0
WOOD = scene(flaws_per_sheet=0).picture[40:600, 40:600]


def stock_of(wood):
    return Stock({"a": np.dstack([wood, np.full(wood.shape[:2], 255, np.uint8)])})


@pytest.mark.parametrize("quarter_turns", range(4))
def test_the_very_wood_is_found_and_set_in_the_right_way_round(quarter_turns):
    stock, allocator = stock_of(WOOD), PlugAllocator(["a"])
    tile, plug = (np.ascontiguousarray(np.rot90(part, quarter_turns)) for part in (WOOD[160:416, 100:356], OVAL))
    template = Template(tile, np.diag([1 / 0.686, 1 / 0.686, 1]), plug, quarter_turns % 2 == 1)
    best = stock.offers(template, stock.free(allocator), allocator, Feeder())[0]
    assert best.centre_mm == pytest.approx((228 * 0.686, 288 * 0.686), abs=0.1) and best.turn_deg == 180 * (
        quarter_turns >= 2
    )
    assert np.abs(stock.cut(best, template).astype(int) - tile)[plug].mean() < 1


@pytest.mark.parametrize("feeder", [Feeder(), Feeder(choose="next"), Feeder(forward_only=True, most_skip_mm=40)])
def test_no_place_is_used_twice_until_the_stock_runs_out(feeder):
    stock, allocator, plugs = stock_of(WOOD[:, :120]), PlugAllocator(["a"]), []
    template = Template(WOOD[:256, 200:456], np.diag([1 / 0.686, 1 / 0.686, 1]), OVAL, False)
    while offers := stock.offers(template, stock.free(allocator), allocator, feeder):
        plugs += filter(
            None, [allocator.allocate(offers, feeder), allocator.allocate(offers, feeder)]
        )  # two workers made the same offers
    assert len(plugs) >= 4 and not any(
        shapely.box(*a.box_mm).intersects(shapely.box(*b.box_mm)) for a, b in combinations(plugs, 2)
    )
    if feeder.forward_only:
        skips = [after.box_mm[1] - before.box_mm[3] for before, after in pairwise(plugs)]
        assert (
            skips == pytest.approx([plug.skipped_mm for plug in plugs[1:]], abs=0.1)
            and 0 <= min(skips) <= max(skips) <= 40
        )


def test_inspect_with_stock_avoids_its_defects_and_beats_the_next_free_plug(veneer, tmp_path):
    scans = [scene(10 + n, species=(species,)) for n, species in enumerate(["birch", "pine", "spruce"])]
    (tmp_path / "stock").mkdir()
    for number, scan in enumerate(scans):
        cv2.imwrite(str(tmp_path / "stock" / f"{number}.png"), scan.picture[..., ::-1])
    cv2.imwrite(str(tmp_path / "s.png"), scene(3, species=("pine",), flaws_per_sheet=8).picture[..., ::-1])
    errors = {}
    for mode in "best", "next":
        options = "--stock", tmp_path / "stock", "--plugs", mode, "--recipe", "patch-all"
        veneer("inspect", tmp_path / "s.png", "--mm-per-px", 0.686, "--out", tmp_path / mode, *options)
        record, patched = (
            json.loads((tmp_path / mode / "s.json").read_text()),
            cv2.imread(str(tmp_path / mode / "s.patched.png")),
        )
        errors[mode] = []
        for patch in record["patches"]:
            place = shapely.box(*(plug := Plug(**patch["plug"])).box_mm)
            assert shapely.box(0, 0, 406, 406).covers(place)
            assert not any(place.intersects(shapely.Polygon(flaw.outline_mm)) for flaw in scans[int(plug.strip)].flaws)
            x, y, _ = (np.array(record["mm_to_px"]) @ [*patch["centre_mm"], 1]).astype(int)
            wanted = cv2.imread(str(tmp_path / mode / patch["template"]))[120:136, 120:136]
            errors[mode].append(np.abs(patched[y - 8 : y + 8, x - 8 : x + 8].mean((0, 1)) - wanted.mean((0, 1))).mean())
    assert np.mean(errors["best"]) < 0.5 * np.mean(errors["next"])
