"""An exact solver for small clusters of defects, to hold the planner to."""

from functools import cache
from itertools import combinations

import numpy as np
import shapely
from scipy.optimize import linprog
from scipy.spatial import ConvexHull

from line_service.config.dies import Patcher
from line_service.config.recipe import Recipe
from line_service.grading.planner import plan
from tests.support.sheets import random_sheet


def fewest_possible(record, patcher, may_stay):
    """Tries every way to group the defects, with a linear programme for whether a group fits a die.

    It ignores the spacing of patches, so no plan of whole defects can beat it, and one that equals it is optimal.
    """
    planes = [ConvexHull(shapely.get_coordinates(die.polygon())[:, ::-1]).equations for die in patcher.dies]

    @cache
    def fits(group):
        points = np.concatenate([record.defects[index].outline_mm for index in group])
        limits = [
            (-each[:, :2], -each[:, 2] - patcher.margin_mm - (points @ each[:, :2].T).max(0)) for each in planes[::-1]
        ]
        return any(linprog([0, 0], *limit, bounds=(None, None)).success for limit in limits)

    @cache
    def fewest(left, spare):
        if len(left) <= spare:
            return 0
        groups = [(left[0], *others) for size in range(len(left)) for others in combinations(left[1:], size)]
        options = [1 + fewest(tuple(i for i in left if i not in group), spare) for group in groups if fits(group)]
        return min(options + ([fewest(left[1:], spare - 1)] if spare else []), default=99)

    return fewest(tuple(range(len(record.defects))), may_stay)


def against_exact(cases, seed):
    rng, patcher, rules = np.random.default_rng(seed), Patcher.load("ovals"), Recipe.load("patch-all").model_dump()
    equal = punches = singles = 0
    for _ in range(cases):
        may_stay, count = int(rng.choice([0, 0, 1, 2])), int(rng.integers(3, 7))
        rules["grades"][0]["limits"]["unsound_knots"]["per_sheet"] = may_stay
        recipe = Recipe.model_validate(rules | {"patch_all": False, "ignore_below_mm": 0})
        record = plan(*random_sheet(rng, count, within=(500, 700), kinds=["dead_knot"]), recipe, patcher)
        equal += record.grade_after == "sound" and len(record.patches) <= fewest_possible(record, patcher, may_stay)
        punches, singles = punches + len(record.patches), singles + count - may_stay
    return {"equal to exact": equal / cases, "punches saved on clusters": 1 - punches / singles}
