"""Chooses which defects go under which punches: branch and bound, whose first descent is the greedy plan."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from line_service.grading.covering import Cover, Coverer, Group
from line_service.grading.grader import Budget
from line_service.grading.placing import Punch

_WHOLE_UP_TO = 9  # defects in play; more are planned one neighbourhood at a time
_NODES_WHOLE, _NODES_PER_DEFECT = 300, 2  # spent on improving the first plan
_MOST_GROUPS = 24  # for one defect
_ALTERNATIVES = 4  # places tried for one group, when a neighbour still needs room


@dataclass(frozen=True)
class Plan:
    covers: tuple[tuple[Group, Cover], ...] = ()
    removed: Group = frozenset()
    punches: tuple[Punch, ...] = ()
    area_mm2: float = 0
    failed: Group = frozenset()  # had to go, but could not

    def adding(self, group: Group, cover: Cover) -> "Plan":
        area = self.area_mm2 + sum(punch.stamp.area_mm2 for punch in cover)
        return Plan((*self.covers, (group, cover)), self.removed | group, self.punches + cover, area, self.failed)

    def failing(self, index: int) -> "Plan":
        return Plan(self.covers, self.removed, self.punches, self.area_mm2, self.failed | {index})

    @property
    def cost(self) -> tuple[int, int, float]:
        return len(self.failed), len(self.punches), round(self.area_mm2, 3)


class Search:
    """Defects are known by their index. `patchable` ones may have a punch spent on them."""

    def __init__(self, coverer: Coverer, patchable: set[int], keep_whole: set[int]) -> None:
        self._coverer, self._patchable, self._keep_whole = coverer, patchable, keep_whole
        self._feasible: dict[int, bool] = {}
        self._nodes_left = 0

    @cached_property
    def _neighbours(self) -> tuple[list[set[int]], list[set[int]]]:
        """For each defect, those that may share a die with it, and those so close that a patch may run into them."""
        coverer = self._coverer
        left, top, right, bottom = shapely.bounds(coverer.shapes).T
        gaps = np.maximum(left[:, None] - right, top[:, None] - bottom)
        gaps = np.maximum(gaps, gaps.T)
        first, second = np.nonzero(np.triu(gaps < coverer.stamps.longest_mm, 1))
        fits = coverer.stamps.wide_enough(np.maximum(self._coverer.reaches[first], self._coverer.reaches[second])).any(
            1
        )
        close = gaps[first, second] < coverer.stamps.longest_mm / 4
        mates, near = [set[int]() for _ in gaps], [set[int]() for _ in gaps]
        for chosen, lists in (fits, mates), (close, near):
            for a, b in zip(first[chosen].tolist(), second[chosen].tolist(), strict=True):
                lists[a].add(b)
                lists[b].add(a)
        return mates, near

    def can_remove(self, index: int) -> bool:
        if index not in self._feasible:
            self._feasible[index] = index in self._patchable and any(
                True for _ in self._moves(Plan(), index, {index}, self._coverer.most_punches)
            )
        return self._feasible[index]

    def solve(self, must: set[int], budgets: list[Budget], most_punches: float, best_effort: bool) -> Plan | None:
        """The cheapest plan that removes `must` and meets the budgets. With `best_effort`, as near as can be."""
        if not best_effort and not all(self.can_remove(index) for index in must):
            return None
        budgets = [budget for budget in budgets if budget.excess(must) > 0]
        useful = must | {index for budget in budgets for index in budget.shares if index in self._patchable}
        if len(useful) <= _WHOLE_UP_TO:
            parts, nodes = [(must, budgets)], _NODES_WHOLE
        else:
            parts, nodes = [*((part, []) for part in self._neighbourhoods(must)), (set(), budgets)], 0
        plan: Plan | None = Plan()
        for part, limits in parts:
            self._nodes_left = nodes or _NODES_PER_DEFECT * min(len(part) - 1, _WHOLE_UP_TO)
            if not (plan := plan and self._best(plan, part, limits, useful, most_punches, best_effort)):
                return None
        return plan

    def _neighbourhoods(self, indices: set[int]) -> list[set[int]]:
        mates, near = self._neighbours
        links = np.array([(a, b) for a in indices for b in (mates[a] | near[a] | {a}) & indices], int).reshape(-1, 2)
        labels = connected_components(coo_array((np.ones(len(links)), links.T), shape=(len(mates),) * 2))[1]
        parts: dict[int, set[int]] = {}
        for index in sorted(indices):
            parts.setdefault(labels[index], set()).add(index)
        return list(parts.values())

    def _best(
        self,
        start: Plan,
        must: set[int],
        budgets: list[Budget],
        useful: set[int],
        most_punches: float,
        best_effort: bool,
    ) -> Plan | None:
        mates, best, descended = self._neighbours[0], None, False
        # Defects with the fewest possible partners go first, while those are still free. Of the optional, the largest.
        order = sorted(must, key=lambda index: (len(mates[index] & useful), index))
        shares = {index: share for budget in budgets for index, share in budget.shares.items()}
        optional = sorted(
            (useful - must) & shares.keys(),
            key=lambda index: (-len(mates[index] & shares.keys()), -shares[index], index),
        )

        def branches(plan: Plan, spared: Group) -> Iterator[tuple[Plan, Group]]:
            nonlocal best, descended
            index = next((each for each in order if each not in plan.removed and each not in plan.failed), None)
            over = [budget for budget in budgets if budget.excess(plan.removed) > 0] if index is None else []
            if index is None:
                free = (each for each in optional if each not in plan.removed and each not in spared)
                index = next((each for each in free if any(each in budget.shares for budget in over)), None)
            if index is None:
                descended = True
                if (best_effort or not over) and (not best or plan.cost < best.cost):
                    best = plan
                return
            if not best or (len(plan.failed), len(plan.punches) + 1, plan.area_mm2) < best.cost:
                room = most_punches - len(plan.punches)
                if best and len(plan.failed) == len(best.failed):
                    room = min(room, len(best.punches) - len(plan.punches))
                for group, cover in self._moves(plan, index, useful, room):
                    yield plan.adding(group, cover), spared
            if index not in must:
                yield plan, spared | {index}
            elif best_effort and (not best or len(plan.failed) < len(best.failed)):
                yield plan.failing(index), spared
            descended = True

        stack = [branches(start, frozenset())]
        while stack and (not descended or self._nodes_left > 0):
            if step := next(stack[-1], None):
                self._nodes_left -= descended
                stack.append(branches(*step))
            else:
                stack.pop()
        return best

    def _moves(self, plan: Plan, index: int, useful: set[int], room: float) -> Iterator[tuple[Group, Cover]]:
        """Ways to remove one defect, the most promising first."""
        if index not in self._patchable:
            return
        coverer, (mates, near) = self._coverer, self._neighbours
        most = int(min(coverer.most_punches, room))
        # A knot in the way is taken whole, whether or not the grade needs that.
        in_the_way = (near[index] & self._keep_whole) - plan.removed
        groups = self._groups(index, (mates[index] & useful | mates[index] & in_the_way) - plan.removed)
        groups.sort(key=lambda group: (-len(group & useful), len(group)))
        alone = False
        for group in groups if most else ():
            if alone and not (group - {index}) & useful:
                continue
            crowded = any((near[member] & useful) - plan.removed - group for member in group)
            for cover in islice(coverer.covers(group, 1, plan.punches), _ALTERNATIVES if crowded else 1):
                alone = alone or len(group) == 1
                yield group, cover
        if alone:
            return
        touching = (near[index] & useful | in_the_way) - plan.removed
        chains = sorted(
            {frozenset({index, *touching}), *(frozenset({index, other}) for other in touching), frozenset({index})},
            key=lambda group: (-len(group & useful), len(group), sorted(group)),
        )
        for count in range(2, most + 1):
            for group in list(chains):
                for cover in islice(coverer.covers(group, count, plan.punches), 1):
                    chains.remove(group)
                    yield group, cover

    def _groups(self, index: int, partners: set[int]) -> list[Group]:
        """The defect with each set of partners that may fit one die together."""
        groups, reaches = [frozenset([index])], [self._coverer.reaches[index]]
        for partner in sorted(partners):
            joined = np.maximum(reaches, self._coverer.reaches[partner])
            for fitting in np.flatnonzero(self._coverer.stamps.wide_enough(joined).any(1)):
                groups.append(groups[fitting] | {partner})
                reaches.append(joined[fitting])
            if len(groups) > _MOST_GROUPS:
                kept = [0, *sorted(range(1, len(groups)), key=lambda at: -len(groups[at]))[:_MOST_GROUPS]]
                groups, reaches = [groups[at] for at in kept], [reaches[at] for at in kept]
        return groups
