"""From a sheet's defects to its grades, its punches and its outcome."""

import math

import numpy as np
import shapely

from line_service.config.dies import Patcher
from line_service.config.recipe import Recipe
from line_service.domain import kinds
from line_service.domain.codes import Action, Obstacle, Outcome, Reason
from line_service.domain.plan import Defect, Geometry, Plan, PlannedPatch
from line_service.grading.covering import Coverer
from line_service.grading.grader import Demands, Grader
from line_service.grading.placing import stamps_of
from line_service.grading.route import short_route
from line_service.grading.search import Search, Selection


def plan(geometry: Geometry, defects: list[Defect], recipe: Recipe, patcher: Patcher) -> Plan:
    """Defects' ids count from 1. One that is marked as lens dirt counts against the grade, but is not punched."""
    obstacles = {defect.id: Obstacle.LENS_DIRT for defect in defects if defect.reason is Obstacle.LENS_DIRT}
    grader = Grader(recipe, geometry, defects)
    target = recipe.target_rank
    before = after = grader.grade()
    patches: list[PlannedPatch] = []
    removed: set[int] = set()
    if before.rank > target and defects:
        patching = _Patching(geometry, defects, recipe, patcher)
        better_grades = grader.demands[target : target + 1 if recipe.patch_all else before.rank]
        selection = patching.for_best_grade(better_grades)
        patches = patching.patches(selection)
        removed = {defect_id for patch in patches for defect_id in patch.defect_ids}
        after = grader.grade(removed, len(patches))
        if after.rank > target:
            obstacles = patching.obstacles(grader.demands[target], selection, removed) | obstacles

    outcome, reason = _unpatched_outcome(after.rank, recipe)
    return Plan(
        geometry=geometry,
        outcome=Outcome.PATCH if patches else outcome,
        reason=reason,
        grade_before=recipe.grade_name(before.rank),
        grade_after=recipe.grade_name(after.rank),
        limits_before=before.limits,
        limits_after=after.limits,
        defects=[_judged(defect, defect.id in removed, obstacles.get(defect.id)) for defect in defects],
        patches=patches,
    )


class _Patching:
    """Speaks of defects by id to the planner, and by index to the search."""

    def __init__(self, geometry: Geometry, defects: list[Defect], recipe: Recipe, patcher: Patcher) -> None:
        self._patcher = patcher
        self._best_effort = recipe.patch_all
        self._forbidden = {
            index
            for index, defect in enumerate(defects)
            if defect.reason is Obstacle.LENS_DIRT or defect.kind in kinds.UNPATCHABLE
        }
        groups = {
            index: recipe.groups[recipe.group_of(defect.kind)]
            for index, defect in enumerate(defects)
            if index not in self._forbidden
        }
        self._patchable = {index for index, group in groups.items() if group.patch}
        keep_whole = {index for index, group in groups.items() if group.keep_whole}
        self._coverer = Coverer(
            patcher,
            stamps_of(patcher, geometry.grain),
            sheet=shapely.Polygon(geometry.outline_mm),
            shapes=_shapes(defects),
            untouchable=keep_whole | self._forbidden,
        )
        self._search = Search(self._coverer, self._patchable, keep_whole)

    def for_best_grade(self, grades: list[Demands]) -> Selection:
        """For the first of these that can be reached. Empty if none can."""
        for demands in grades:
            if demands.shape and not self._best_effort:
                continue
            budgets = [
                budget._replace(shares={defect_id - 1: share for defect_id, share in budget.shares.items()})
                for budget in demands.budgets
            ]
            must_go = {defect_id - 1 for defect_id in demands.must_go()}
            if selection := self._search.solve(must_go, budgets, self._most_punches(demands), self._best_effort):
                return selection
        return Selection()

    def patches(self, selection: Selection) -> list[PlannedPatch]:
        """In punch order. Each lists the defects that it helps to remove, and any that happen to lie under it."""
        shapes = self._coverer.shapes
        placed = [(group, placement) for group, cover in selection.covers for placement in cover]
        route = short_route(np.array([placement.centre for _, placement in placed])) if placed else []
        patches = []
        for number, stop in enumerate(route, 1):
            group, placement = placed[stop]
            helped = {index for index in group if placement.shape.intersects(shapes[index])}
            bystanders = self._coverer.near(placement.box) - group - self._forbidden
            also_taken = {index for index in bystanders if placement.takes(shapes[index])}
            patches.append(
                PlannedPatch(
                    id=number,
                    die=placement.stamp.die,
                    centre_mm=placement.centre.round(2).tolist(),
                    angle_deg=placement.stamp.angle_deg,
                    outline_mm=(placement.stamp.outline + placement.centre).round(2).tolist(),
                    defect_ids=[index + 1 for index in sorted(helped | also_taken)],
                )
            )
        return patches

    def obstacles(self, target: Demands, selection: Selection, removed: set[int]) -> dict[int, Obstacle]:
        """By id, for each defect that stays, keeps the sheet from its target, and could not have been patched."""
        out_of_punches = len(selection.placements) >= self._most_punches(target)
        found = {}
        for defect_id in target.must_go() - removed:
            index = defect_id - 1
            if index not in self._patchable:
                found[defect_id] = Obstacle.KIND_NOT_PATCHED
            elif index in selection.failed and out_of_punches:
                found[defect_id] = Obstacle.PATCH_LIMIT
            elif index in selection.failed or not self._search.can_remove(index):
                found[defect_id] = self._coverer.why_not(index)
        return found

    def _most_punches(self, demands: Demands) -> float:
        return min(demands.most_patches, self._patcher.most_per_sheet or math.inf)


def _shapes(defects: list[Defect]) -> list[shapely.Polygon]:
    """All in one call, for speed. An outline that crosses itself stands for its hull."""
    points = [point for defect in defects for point in defect.outline_mm]
    owners = np.repeat(np.arange(len(defects)), [len(defect.outline_mm) for defect in defects])
    shapes = shapely.polygons(shapely.linearrings(points, indices=owners))
    return list(np.where(shapely.is_valid(shapes), shapes, shapely.convex_hull(shapes)))


def _unpatched_outcome(rank: int, recipe: Recipe) -> tuple[Outcome, Reason]:
    if rank <= recipe.target_rank:
        return Outcome.CLEAR, Reason.AT_TARGET
    if rank < len(recipe.grades):
        return Outcome.DOWNGRADE, Reason.BELOW_TARGET
    return Outcome.REJECT, Reason.NO_GRADE


def _judged(defect: Defect, removed: bool, obstacle: Obstacle | None) -> Defect:
    action = Action.CANNOT_PATCH if obstacle else Action.LEAVE
    if removed:
        action = Action.PATCH
    if (action, obstacle) == (defect.action, defect.reason):
        return defect
    return defect.model_copy(update={"action": action, "reason": obstacle})
