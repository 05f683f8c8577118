from itertools import combinations

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import configs
from line_service.config.dies import Patcher
from line_service.config.recipe import Recipe
from line_service.grading.grader import Grader
from line_service.grading.planner import plan
from line_service.grading.route import short_route
from tests.support.exact import against_exact
from tests.support.sheets import defect, random_sheet, sheet_with

EN, ALL, OVALS = Recipe.load("en-635-2"), Recipe.load("patch-all"), Patcher.load("ovals")


@given(
    seed=st.integers(0, 2**32),
    count=st.integers(0, 25),
    side=st.sampled_from([250, 600, 1300]),
    recipe=st.sampled_from([Recipe.load(name) for name in configs.shipped("recipes")]),
    patcher=st.sampled_from(
        [
            OVALS,
            Patcher.load("mixed"),
            OVALS.model_copy(update={"overlapping": False, "bridge_mm": 15, "most_per_sheet": 5}),
        ]
    ),
    grain=st.sampled_from(["along", "across"]),
)
def test_every_plan_keeps_every_rule(seed, count, side, recipe, patcher, grain):
    record = plan(*random_sheet(np.random.default_rng(seed), count, (side, side), grain=grain), recipe, patcher)
    patches = [shapely.Polygon(patch.outline_mm) for patch in record.patches]
    for each in record.defects:
        shape, own = (
            shapely.Polygon(each.outline_mm),
            [p for p, patch in zip(patches, record.patches, strict=True) if each.id in patch.defect_ids],
        )
        assert bool(own) == (each.action == "patch") and bool(each.reason) == (each.action == "cannot_patch")
        if own:
            assert (
                shapely.union_all(own).covers(shape.buffer(patcher.margin_mm)) and len(own) <= patcher.most_per_defect
            )
        elif "knot" in each.kind:
            assert not shapely.intersects(shape, patches).any()
    assert (
        shapely.box(0, 0, side, side).buffer(-patcher.edge_mm).covers(patches).all()
        if patches
        else record.outcome != "patch"
    )
    for first, second in combinations(patches, 2):
        overlap = not first.intersection(second).buffer(-patcher.overlap_mm / 2).is_empty
        assert first.distance(second) >= patcher.bridge_mm or (patcher.overlapping and overlap)
    assert len(patches) <= (patcher.most_per_sheet or 99)

    names = [*(grade.name for grade in recipe.grades), None]
    left = [each for each in record.defects if each.action != "patch"]
    assert names[Grader(recipe, record.geometry, left).grade(patches=len(patches)).rank] == record.grade_after
    assert recipe.patch_all or (names.index(record.grade_after) < names.index(record.grade_before)) == bool(patches)


def test_the_punch_count_is_the_exact_solvers():
    assert against_exact(50, 0)["equal to exact"] >= 0.98


def test_the_record_names_the_rule_and_the_defect():
    record = plan(
        *sheet_with([defect(1, "dead_knot", (300, 300), 10, 12), defect(2, "live_knot", (3, 600), 20, 20)]), EN, OVALS
    )
    assert (record.outcome, record.grade_before, record.grade_after) == ("patch", "III", "II")
    assert [(limit.rule, limit.found, limit.defect_ids) for limit in record.limits_before] == [
        ("unsound_knots.largest_mm", 10, [1])
    ]
    assert [(limit.grade, limit.defect_ids) for limit in record.limits_after] == [("I", [2])]
    assert [(d.action, d.reason) for d in record.defects] == [("patch", None), ("cannot_patch", "near_edge")]
    assert [(patch.die, patch.angle_deg) for patch in record.patches] == [("oval-25x15", 90)]


@pytest.mark.parametrize(
    ("defects", "punches", "reason"),
    [
        ([("dead_knot", (300, 300), 8, 8), ("dead_knot", (300, 340), 8, 8)], 1, None),
        ([("crack", (300, 300), 3, 160)], 2, None),
        ([("crack", (300, 600), 3, 900)], 0, "too_large"),
        ([("dead_knot", (300, 300), 8, 8), ("live_knot", (314, 300), 18, 18)], 1, None),
        ([("dead_knot", (300, 300), 8, 8), ("live_knot", (455, 300), 300, 300)], 0, "would_cut_knot"),
    ],
)
def test_sharing_splitting_and_refusing(defects, punches, reason):
    record = plan(*sheet_with([defect(n, *each) for n, each in enumerate(defects, 1)]), ALL, OVALS)
    assert (len(record.patches), record.defects[0].reason) == (punches, reason)


def test_no_punch_is_spent_beyond_the_target_or_on_a_grade_out_of_reach():
    knots = [defect(n + 1, "dead_knot", (100 + 200 * (n % 6), 100 + 300 * (n // 6)), 10, 10) for n in range(18)]
    assert plan(*sheet_with(knots), EN, OVALS).outcome == "downgrade"  # II allows 10 patches
    assert plan(*sheet_with(knots[:1]), EN.model_copy(update={"target": "III"}), OVALS).outcome == "clear"


@pytest.mark.parametrize(
    ("rounding", "side_mm", "allowed"),  # 2 per m² is 3.38 on 1300 mm, and 3.92 on 1400
    [("down", 1300, 3), ("nearest", 1300, 3), ("up", 1300, 4), ("down", 1400, 3), ("nearest", 1400, 4)],
)
def test_counts_per_square_metre_round_as_stated(rounding, side_mm, allowed):
    knots = [defect(n + 1, "dead_knot", (100 + 200 * n, 300), 5, 5) for n in range(5)]
    recipe = EN.model_copy(update={"rounding": rounding})
    assert len(plan(*sheet_with(knots, (side_mm, side_mm)), recipe, OVALS).patches) == 5 - allowed


def test_size_is_measured_across_the_grain_whichever_way_it_runs():
    knot = [defect(1, "live_knot", (300, 300), 12, 30)]
    assert [plan(*sheet_with(knot, grain=grain), EN, OVALS).grade_before for grain in ("along", "across")] == [
        "I",
        "II",
    ]


def test_the_head_does_not_double_back():
    places = np.random.default_rng(0).permutation([(x * 100.0, 50) for x in range(12)])
    assert places[short_route(places), 0].tolist() == sorted(places[:, 0])
