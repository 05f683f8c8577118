"""From a sheet's defects to its grades, its punches and its outcome."""

import math

import numpy as np
import shapely

from line_service.grading.covering import Coverer
from line_service.grading.dies import Patcher
from line_service.grading.grader import Demands, Grader
from line_service.grading.placing import Punch, stamps_of
from line_service.grading.recipe import Recipe
from line_service.grading.route import short_route
from line_service.grading.search import Plan, Search
from line_service.record import Defect, Outcome, Patch, Record

LENS_DIRT = "lens_dirt"  # a defect with this reason is not on the sheet: it is neither graded nor punched


def plan(record: Record, recipe: Recipe, patcher: Patcher) -> Record:
    """Reads the record's outline, size, grain and defects, whose ids count from 1, and works out the rest afresh."""
    assert record.size_mm and record.grain
    dirt = {index for index, defect in enumerate(record.defects) if defect.reason == LENS_DIRT}
    real = [defect for defect in record.defects if defect.reason != LENS_DIRT]
    grader, target = Grader(recipe, record.size_mm, record.grain, real), recipe.target_rank
    before, limits_before = grader.grade()
    chosen, reasons, under = Plan(), dict.fromkeys(dirt, LENS_DIRT), list[list[int]]()
    if before > target:
        groups = [recipe.groups[recipe.group_of(defect.kind)] for defect in record.defects]
        shapes = _shapes(record.defects)
        sheet = shapely.Polygon(record.outline_mm)
        coverer = Coverer(
            patcher, stamps_of(patcher, record.grain), sheet, shapes, [group.keep_whole for group in groups], dirt
        )
        patchable, keep_whole = (
            {i for i, group in enumerate(groups) if getattr(group, key)} - dirt for key in ("patch", "keep_whole")
        )
        search = Search(coverer, patchable, keep_whole)
        tried = grader.demands[target : target + 1 if recipe.patch_all else before]
        chosen = next(filter(None, (_solve(search, demands, patcher, recipe.patch_all) for demands in tried)), Plan())
        under = _taken(chosen, coverer, dirt)

    removed = {index + 1 for taken in under for index in taken}
    after, limits_after = grader.grade(removed, len(chosen.punches))
    if after > target:
        for index in _must_go(grader.demands[target]) - {defect - 1 for defect in removed}:
            if index not in patchable:
                reasons[index] = "kind_not_patched"
            elif index in chosen.failed and len(chosen.punches) >= _most_punches(grader.demands[target], patcher):
                reasons[index] = "patch_limit"
            elif index in chosen.failed or not search.can_remove(index):
                reasons[index] = coverer.why_not(index)

    order = short_route(np.array([punch.centre for punch in chosen.punches])) if chosen.punches else []
    names = [*(grade.name for grade in recipe.grades), None]
    outcome, reason = _outcome(bool(order), after, target, len(recipe.grades))
    return record.model_copy(
        update={
            "outcome": outcome,
            "reason": reason,
            "grade_before": names[before],
            "grade_after": names[after],
            "limits_before": limits_before,
            "limits_after": limits_after,
            "defects": [_judged(defect, defect.id in removed, reasons.get(defect.id - 1)) for defect in record.defects],
            "patches": [_patch(number, chosen.punches[at], under[at]) for number, at in enumerate(order, 1)],
        }
    )


def _shapes(defects: list[Defect]) -> list[shapely.Polygon]:
    owners = np.repeat(np.arange(len(defects)), [len(defect.outline_mm) for defect in defects])
    shapes = shapely.polygons(
        shapely.linearrings([point for defect in defects for point in defect.outline_mm], indices=owners)
    )
    return list(np.where(shapely.is_valid(shapes), shapes, shapely.convex_hull(shapes)))


def _must_go(demands: Demands) -> set[int]:
    """The defects that would break a rule even alone, by index."""
    alone = {defect for budget in demands.budgets for defect, share in budget.shares.items() if share > budget.allowed}
    return {defect - 1 for defect in alone | {limit.defect_ids[0] for limit in demands.too_large}}


def _most_punches(demands: Demands, patcher: Patcher) -> float:
    return min(demands.most_patches, patcher.most_per_sheet or math.inf)


def _solve(search: Search, demands: Demands, patcher: Patcher, best_effort: bool) -> Plan | None:
    budgets = [
        budget._replace(shares={id_ - 1: share for id_, share in budget.shares.items()}) for budget in demands.budgets
    ]
    return search.solve(_must_go(demands), budgets, _most_punches(demands, patcher), best_effort)


def _taken(chosen: Plan, coverer: Coverer, dirt: set[int]) -> list[list[int]]:
    """For each punch, the defects that it helps to remove, with any that happen to lie under it."""
    under = []
    for group, cover in chosen.covers:
        for punch in cover:
            own = (
                group
                if len(cover) == 1
                else {index for index in group if punch.shape.intersects(coverer.shapes[index])}
            )
            others = {index for index in coverer.near(punch.box) - group - dirt if punch.takes(coverer.shapes[index])}
            under.append(sorted(own | others))
    return under


def _outcome(punched: bool, rank: int, target: int, grades: int) -> tuple[Outcome, str]:
    reason = "at_target" if rank <= target else "below_target" if rank < grades else "no_grade"
    return "patch" if punched else "clear" if rank <= target else "downgrade" if rank < grades else "reject", reason


def _judged(defect: Defect, removed: bool, reason: str | None) -> Defect:
    action = "patch" if removed else "cannot_patch" if reason else "leave"
    return (
        defect
        if (action, reason) == (defect.action, defect.reason)
        else defect.model_copy(update={"action": action, "reason": reason})
    )


def _patch(number: int, punch: Punch, taken: list[int]) -> Patch:
    return Patch(
        id=number,
        die=punch.stamp.die,
        centre_mm=punch.centre.round(2).tolist(),
        angle_deg=punch.stamp.angle_deg,
        outline_mm=(punch.stamp.outline + punch.centre).round(2).tolist(),
        defect_ids=[index + 1 for index in taken],
    )
