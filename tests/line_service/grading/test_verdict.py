"""Shape, the trim margin, limits on area, and what a recipe does not speak of."""

import pytest

from line_service.config.dies import Patcher
from line_service.config.recipe import Recipe
from line_service.domain.plan import Findings
from line_service.domain.record import Record
from line_service.grading.verdict import judge
from tests.support.sheets import defect, sheet_with

EN, OVALS = Recipe.load("en-635-2"), Patcher.load("ovals")


def graded(*defects, recipe=EN, out_of_square_mm=0, unsure_ids=()):
    geometry, _ = sheet_with([])
    geometry = geometry.model_copy(update={"out_of_square_mm": out_of_square_mm})
    findings = Findings(geometry=geometry, defects=defects, unsure_ids=set(unsure_ids), doubts=[], flags=[])
    return Record.of(judge(findings, recipe, OVALS), sheet_id="s")


def without_missing_wood():
    rules = EN.model_dump()
    del rules["groups"]["missing_wood"]
    for grade in rules["grades"]:
        del grade["limits"]["missing_wood"]
    return Recipe.model_validate(rules)


@pytest.mark.parametrize(("out_of_square_mm", "grade"), [(10, "I"), (11, "II"), (25, "III"), (26, None)])
def test_squareness_is_graded(out_of_square_mm, grade):
    assert graded(out_of_square_mm=out_of_square_mm).grade_after == grade


@pytest.mark.parametrize(
    ("kind", "width", "length", "grade"),
    [
        ("resin", 5, 60, "I"),
        ("resin", 20, 60, "II"),
        ("pith", 3, 1200, None),
        ("blue_stain", 100, 300, "I"),
        ("blue_stain", 300, 500, "II"),
        ("blue_stain", 900, 1000, None),
        ("missing_wood", 20, 30, "II"),
        ("missing_wood", 200, 400, None),
    ],
)
def test_marks_stains_and_missing_wood_are_graded_by_size(kind, width, length, grade):
    assert graded(defect(1, kind, (650, 650), width, length)).grade_after == grade


def test_a_recipe_can_limit_each_defects_area():
    rules = EN.model_dump()
    rules["grades"][0]["limits"]["marks"] = {"largest_mm2": 400}
    recipe = Recipe.model_validate(rules)
    grades = [graded(defect(1, "resin", (650, 650), 10, length), recipe=recipe).grade_after for length in (45, 60)]
    assert grades == ["I", "II"]


def test_the_trim_margin_does_not_count_and_what_reaches_in_from_it_does():
    trimmed = EN.model_copy(update={"trim_mm": 40})
    in_margin, reaching_in = defect(1, "knot_hole", (20, 600), 30, 30), defect(1, "knot_hole", (40, 600), 30, 30)
    assert graded(in_margin).grade_after == "III"
    assert (graded(in_margin, recipe=trimmed).outcome, graded(in_margin, recipe=trimmed).patches) == ("clear", [])
    assert graded(reaching_in, recipe=trimmed).grade_before == "III"
    assert graded(defect(1, "unknown", (20, 600), 30, 300), recipe=trimmed).outcome == "clear"


@pytest.mark.parametrize(("kind", "reason"), [("unknown", "unexplained"), ("missing_wood", "missing_wood")])
def test_a_recipe_that_says_nothing_of_a_kind_holds_the_sheet(kind, reason):
    strange = defect(2, kind, (300, 300), 40, 40)
    record = graded(defect(1, "knot_hole", (900, 900), 20, 20), strange, recipe=without_missing_wood())
    assert (record.outcome, record.reason, record.grade_after, record.patches) == ("review", reason, None, [])
    assert [doubt.outline_mm for doubt in record.doubts] == [strange.outline_mm]


def test_a_punch_needs_more_certainty_than_a_call():
    needs_a_punch, may_stay = defect(1, "dead_knot", (600, 600), 20, 20), defect(1, "live_knot", (600, 600), 8, 8)
    assert graded(needs_a_punch).outcome == "patch"
    assert graded(needs_a_punch, unsure_ids=[1]).reason == "unsure_punch"
    assert graded(may_stay, unsure_ids=[1]).outcome == "clear"
