"""Which grade a set of defects makes, and which rules keep it from a better one."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from line_service.grading.recipe import Allowance, Grade, Recipe
from line_service.record import Defect, Grain, Limit, Point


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

    def broken(self, removed: Collection[int], patches: int) -> list[Limit]:
        limits = [limit for limit in self.too_large if limit.defect_ids[0] not in removed]
        for budget in self.budgets:
            if (excess := budget.excess(removed)) > 0:
                staying = [defect for defect in budget.shares if defect not in removed]
                limits.append(_limit(self.grade, budget.rule, budget.allowed + excess, budget.allowed, staying))
        if patches > self.most_patches:
            limits.append(_limit(self.grade, "patches", patches, self.most_patches, []))
        return limits


def _limit(grade: str, rule: str, found: float, allowed: float, defects: list[int]) -> Limit:
    return Limit(grade=grade, rule=rule, found=round(found, 1), allowed=round(allowed, 1), defect_ids=defects)


class Grader:
    def __init__(self, recipe: Recipe, size_mm: Point, grain: Grain, defects: list[Defect]) -> None:
        self._recipe, across = recipe, int(grain == "across")
        self._width_mm, self._length_mm = size_mm[across], size_mm[1 - across]
        self._area_m2 = self._width_mm * self._length_mm / 1e6
        self._sized: dict[str, list[tuple[Defect, float]]] = {name: [] for name in recipe.groups}
        for defect in defects:
            group = recipe.groups[name := recipe.group_of(defect.kind)]
            extent = [point[across] for point in defect.outline_mm]
            size = (
                round(max(extent) - min(extent), 2)
                if (group.measure or recipe.measure) == "across"
                else defect.length_mm
            )
            if size >= (recipe.ignore_below_mm if group.ignore_below_mm is None else group.ignore_below_mm):
                self._sized[name].append((defect, size))
        self.demands = [self._demands(grade) for grade in recipe.grades]

    def grade(self, removed: Collection[int] = (), patches: int = 0) -> tuple[int, list[Limit]]:
        """The rank of the best grade met, or the number of grades if none is, and what the grade above it forbids."""
        above: list[Limit] = []
        for rank, demands in enumerate(self.demands):
            if not (broken := demands.broken(removed, patches)):
                return rank, above
            above = broken
        return len(self.demands), above

    def _demands(self, grade: Grade) -> Demands:
        too_large, budgets = [], []
        for group, rule in grade.limits.items():
            by_share = None if rule.longest_share is None else rule.longest_share * self._length_mm
            for defect, size in self._sized[group]:
                checks = (
                    ("largest_mm", size, rule.largest_mm),
                    ("longest_mm", defect.length_mm, rule.longest_mm),
                    ("longest_share", defect.length_mm, by_share),
                    ("widest_mm", defect.width_mm, rule.widest_mm),
                )
                too_large += [
                    _limit(grade.name, f"{group}.{key}", found, most, [defect.id])
                    for key, found, most in checks
                    if most is not None and found > most
                ]
            sizes = {defect.id: size for defect, size in self._sized[group]}
            if (count := self._count(rule)) < math.inf:
                budgets.append(Budget(f"{group}.count", dict.fromkeys(sizes, 1), count))
            if rule.summed_mm_per_m2 is not None:
                budgets.append(Budget(f"{group}.summed_mm_per_m2", sizes, rule.summed_mm_per_m2 * self._area_m2))
        return Demands(grade.name, too_large, budgets, self._count(grade.patches))

    def _count(self, allowance: Allowance) -> float:
        rates = (
            (allowance.per_sheet, 1),
            (allowance.per_m2, self._area_m2),
            (allowance.per_m_of_width, self._width_mm / 1000),
        )
        exact = min((round(rate * amount, 6) for rate, amount in rates if rate is not None), default=None)
        if exact is None:
            return math.inf
        return {"down": math.floor(exact), "nearest": math.floor(exact + 0.5), "up": math.ceil(exact)}[
            self._recipe.rounding
        ]
