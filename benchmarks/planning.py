"""The planner against an exact solver, against one patch for each defect, and against the clock."""

import time
from functools import cache
from itertools import combinations

import numpy as np
import shapely
from scipy.optimize import linprog
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist

from line_service.grading.dies import Patcher
from line_service.grading.planner import plan
from line_service.grading.recipe import Recipe
from line_service.record import Defect, Record


def defect(number, kind, centre, width, length, turn=0.0):
    around = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    points = (np.cos(around) * width / 2 + 1j * np.sin(around) * length / 2) * np.exp(1j * turn) + complex(*centre)
    outline = np.column_stack([points.real, points.imag]).round(2)
    return Defect(
        id=number,
        kind=kind,
        confidence=1,
        outline_mm=outline.tolist(),
        length_mm=round(pdist(outline).max(), 1),
        width_mm=min(width, length),
    )


def sheet_with(defects, size=(1300, 1300), grain="along"):
    outline = [(0, 0), (size[0], 0), size, (0, size[1])]
    return Record(
        sheet_id="s", outcome="clear", reason="", size_mm=size, grain=grain, outline_mm=outline, defects=defects
    )


def random_sheet(
    rng,
    count,
    size=(1300, 1300),
    within=None,
    kinds=("dead_knot", "dead_knot", "live_knot", "live_knot", "crack", "resin"),
    grain="along",
):
    defects, shapes = [], []
    while len(defects) < count:
        kind, width = rng.choice(kinds), float(np.clip(rng.lognormal(2.3, 0.45), 4, 36))
        shape = (width, width * rng.uniform(1, 1.5)) if "knot" in kind else (rng.uniform(1.5, 5), rng.uniform(15, 160))
        made = defect(
            len(defects) + 1,
            kind,
            rng.uniform(*(within or (0, size)), 2),
            *shape,
            rng.normal(np.pi / 2 * (grain == "across"), 0.1),
        )
        if not shapely.intersects(polygon := shapely.Polygon(made.outline_mm), shapes).any():
            defects.append(made)
            shapes.append(polygon)
    return sheet_with(defects, size, grain)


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
        record = plan(random_sheet(rng, count, within=(500, 700), kinds=["dead_knot"]), recipe, patcher)
        equal += record.grade_after == "sound" and len(record.patches) <= fewest_possible(record, patcher, may_stay)
        punches, singles = punches + len(record.patches), singles + count - may_stay
    return {"equal to exact": equal / cases, "punches saved on clusters": 1 - punches / singles}


def run(_):
    rng, patcher, figures = np.random.default_rng(2), Patcher.load("ovals"), against_exact(400, 1)
    plan(random_sheet(rng, 50), Recipe.load("patch-all"), patcher)  # as a line has long since done
    for name in "patch-all", "en-635-2":
        for count, repeats, size in (50, 30, (1300, 1300)), (500, 5, (1300, 2600)):
            recipe, times = Recipe.load(name), []
            for sheet in [random_sheet(rng, count, size) for _ in range(repeats)]:
                started = time.process_time()
                plan(sheet, recipe, patcher)
                times.append(1000 * (time.process_time() - started))
            figures[f"{name}, {count} defects: median and worst ms"] = [np.median(times), max(times)]
    return figures
