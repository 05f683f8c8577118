"""Which grade a set of defects makes, and which rules keep it from a better one."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import shapely

from line_service.config.recipe import Allowance, Grade, Group, Recipe, Rule
from line_service.domain.plan import Defect, Geometry, Limit
from line_service.grading.trimming import after_trimming


class Budget(NamedTuple):
    """A limit on a total. Each defect that stays uses up its share."""

    rule: str
    shares: dict[int, float]  # by defect id
    allowed: float

    def excess(self, removed: Collection[int]) -> float:
        return sum(share for defect, share in self.shares.items() if defect not in removed) - self.allowed - 1e-6


@dataclass(frozen=True)
class Demands:
    """What one grade asks of one sheet."""

    grade: str
    too_large: list[Limit]  # each names one defect
    budgets: list[Budget]
    most_patches: float
    shape: list[Limit]  # that the sheet itself breaks, which no patch can mend

    def must_go(self) -> set[int]:
        """The ids of the defects that would break a rule even alone."""
        ids = {limit.defect_ids[0] for limit in self.too_large}
        for budget in self.budgets:
            ids |= {defect for defect, share in budget.shares.items() if share > budget.allowed}
        return ids

    def broken(self, removed: Collection[int], patches: int) -> list[Limit]:
        limits = self.shape + [limit for limit in self.too_large if limit.defect_ids[0] not in removed]
        for budget in self.budgets:
            if (excess := budget.excess(removed)) > 0:
                staying = [defect for defect in budget.shares if defect not in removed]
                limits.append(_limit(self.grade, budget.rule, budget.allowed + excess, budget.allowed, staying))
        if patches > self.most_patches:
            limits.append(_limit(self.grade, "patches", patches, self.most_patches, []))
        return limits


def _area_mm2(defect: Defect) -> float:
    return shapely.Polygon(defect.outline_mm).area


def _limit(grade: str, rule: str, found: float, allowed: float, defects: list[int]) -> Limit:
    return Limit(grade=grade, rule=rule, found=round(found, 1), allowed=round(allowed, 1), defect_ids=defects)


class Grading(NamedTuple):
    """The `rank` of the best grade met, or the number of grades if none is, and what the grade above it forbids."""

    rank: int
    limits: list[Limit]


class Grader:
    """Works out once what each grade `demands` of one sheet, so that any set of patches is then quick to grade."""

    def __init__(self, recipe: Recipe, geometry: Geometry, defects: list[Defect]) -> None:
        self._recipe = recipe
        self._out_of_square_mm = geometry.out_of_square_mm or 0
        size_mm = [max(side - 2 * recipe.trim_mm, 0) for side in geometry.size_mm]
        self._across_axis = 1 if geometry.grain == "across" else 0  # the axis that crosses the grain
        self._width_mm = size_mm[self._across_axis]
        self._length_mm = size_mm[1 - self._across_axis]
        self._area_m2 = self._width_mm * self._length_mm / 1e6
        self._sized: dict[str, list[tuple[Defect, float]]] = {name: [] for name in recipe.groups}
        for defect in after_trimming(defects, geometry.size_mm, recipe.trim_mm):
            name = recipe.group_of(defect.kind)
            group = recipe.groups[name]
            size = self._size_mm(defect, group)
            least_mm = recipe.ignore_below_mm if group.ignore_below_mm is None else group.ignore_below_mm
            if size >= least_mm:
                self._sized[name].append((defect, size))
        self.demands = [self._demands(grade) for grade in recipe.grades]

    def grade(self, removed: Collection[int] = (), patches: int = 0) -> Grading:
        above: list[Limit] = []
        for rank, demands in enumerate(self.demands):
            broken = demands.broken(removed, patches)
            if not broken:
                return Grading(rank, above)
            above = broken
        return Grading(len(self.demands), above)

    def _size_mm(self, defect: Defect, group: Group) -> float:
        if (group.measure or self._recipe.measure) == "longest":
            return defect.length_mm
        across = [point[self._across_axis] for point in defect.outline_mm]
        return round(max(across) - min(across), 2)

    def _demands(self, grade: Grade) -> Demands:
        too_large = []
        budgets = []
        for group, rule in grade.limits.items():
            for defect, size in self._sized[group]:
                for key, found, allowed in self._checks(defect, size, rule):
                    if allowed is not None and found > allowed:
                        too_large.append(_limit(grade.name, f"{group}.{key}", found, allowed, [defect.id]))
            sizes = {defect.id: size for defect, size in self._sized[group]}
            count = self._count(rule)
            if count < math.inf:
                budgets.append(Budget(f"{group}.count", dict.fromkeys(sizes, 1), count))
            if rule.summed_mm_per_m2 is not None:
                budgets.append(Budget(f"{group}.summed_mm_per_m2", sizes, rule.summed_mm_per_m2 * self._area_m2))
            if rule.area_share is not None:
                areas = {defect.id: _area_mm2(defect) for defect, _ in self._sized[group]}
                budgets.append(Budget(f"{group}.area_share", areas, rule.area_share * self._area_m2 * 1e6))
        shape = []
        if grade.out_of_square_mm is not None and self._out_of_square_mm > grade.out_of_square_mm:
            shape.append(_limit(grade.name, "out_of_square_mm", self._out_of_square_mm, grade.out_of_square_mm, []))
        return Demands(grade.name, too_large, budgets, self._count(grade.patches), shape)

    def _checks(self, defect: Defect, size: float, rule: Rule) -> list[tuple[str, float, float | None]]:
        """Each limit on a single defect: its key, what was found, and what is allowed."""
        by_share = None if rule.longest_share is None else rule.longest_share * self._length_mm
        return [
            ("largest_mm", size, rule.largest_mm),
            ("longest_mm", defect.length_mm, rule.longest_mm),
            ("longest_share", defect.length_mm, by_share),
            ("widest_mm", defect.width_mm, rule.widest_mm),
            ("largest_mm2", 0 if rule.largest_mm2 is None else _area_mm2(defect), rule.largest_mm2),
        ]

    def _count(self, allowance: Allowance) -> float:
        rates = (
            (allowance.per_sheet, 1),
            (allowance.per_m2, self._area_m2),
            (allowance.per_m_of_width, self._width_mm / 1000),
        )
        counts = [round(rate * amount, 6) for rate, amount in rates if rate is not None]
        if not counts:
            return math.inf
        match self._recipe.rounding:
            case "down":
                return math.floor(min(counts))
            case "nearest":
                return math.floor(min(counts) + 0.5)
            case "up":
                return math.ceil(min(counts))
