"""Chooses which defects go under which punches, by depth-first branch and bound.

A node of the tree is a `Selection`. At each node the search takes one defect that is still open: first those that
must go, and then, while a budget is exceeded, those that would help to meet it. Its children are the ways to deal with
that defect:

1. remove it with one punch, alone or with any neighbours that fit the same die, the most useful groups first;
2. if no one die takes it, remove it with several punches that overlap;
3. leave it, if it is optional, or if the recipe asks only for a best effort.

Since children come most promising first, the first descent is the greedy plan, and that is always completed. After
that the search backtracks for a fixed number of nodes, and skips any that cannot beat the best so far. Selections are
compared by defects failed, then punches, then area. So a small sheet gets its best plan, and a crowded one, which is
solved one neighbourhood at a time, a good plan in bounded time.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from line_service.grading.covering import Cover, Coverer, Group
from line_service.grading.grader import Budget
from line_service.grading.placing import Placement

_WHOLE_UP_TO = 9  # defects in play; more are planned one neighbourhood at a time
_NODES_WHOLE = 300  # spent on improving the first plan
_NODES_PER_DEFECT = 2  # the same, in a neighbourhood
_MOST_GROUPS = 24  # for one defect
_ALTERNATIVES = 4  # places tried for one group, when a neighbour still needs room


@dataclass(frozen=True)
class Selection:
    """The punches chosen so far, and the defects that they remove."""

    covers: tuple[tuple[Group, Cover], ...] = ()
    removed: Group = frozenset()
    placements: tuple[Placement, ...] = ()
    area_mm2: float = 0
    failed: Group = frozenset()  # had to go, but could not

    def adding(self, group: Group, cover: Cover) -> "Selection":
        return Selection(
            covers=(*self.covers, (group, cover)),
            removed=self.removed | group,
            placements=self.placements + cover,
            area_mm2=self.area_mm2 + sum(placement.stamp.area_mm2 for placement in cover),
            failed=self.failed,
        )

    def failing(self, index: int) -> "Selection":
        return replace(self, failed=self.failed | {index})

    @property
    def cost(self) -> tuple[int, int, float]:
        return len(self.failed), len(self.placements), round(self.area_mm2, 3)


class _Goal(NamedTuple):
    must_go: set[int]
    budgets: list[Budget]
    useful: set[int]  # every defect whose removal brings the grade nearer
    most_punches: float
    best_effort: bool


class Search:
    """Defects are known by their index. `patchable` ones may have a punch spent on them."""

    def __init__(self, coverer: Coverer, patchable: set[int], keep_whole: set[int]) -> None:
        self._coverer = coverer
        self._patchable = patchable
        self._keep_whole = keep_whole
        self._removable: dict[int, bool] = {}

    def solve(
        self, must_go: set[int], budgets: list[Budget], most_punches: float, best_effort: bool
    ) -> Selection | None:
        """The cheapest that removes `must_go` and meets the budgets. With `best_effort`, as near as can be."""
        if not best_effort and not all(self.can_remove(index) for index in must_go):
            return None
        budgets = [budget for budget in budgets if budget.excess(must_go) > 0]
        useful = must_go | {index for budget in budgets for index in budget.shares if index in self._patchable}
        whole = _Goal(must_go, budgets, useful, most_punches, best_effort)
        if len(useful) <= _WHOLE_UP_TO:
            return _Tree(self, whole).best_from(Selection(), _NODES_WHOLE)
        parts = [whole._replace(must_go=part, budgets=[]) for part in self._neighbourhoods(must_go)]
        selection = Selection()
        for part in [*parts, whole._replace(must_go=set())]:
            nodes = _NODES_PER_DEFECT * min(len(part.must_go) - 1, _WHOLE_UP_TO)
            extended = _Tree(self, part).best_from(selection, nodes)
            if not extended:
                return None
            selection = extended
        return selection

    def can_remove(self, index: int) -> bool:
        """Whether it could be, on a sheet with no other patch."""
        if index not in self._removable:
            ways = self.moves(Selection(), index, {index}, self._coverer.most_punches)
            self._removable[index] = next(ways, None) is not None
        return self._removable[index]

    @cached_property
    def mates(self) -> list[set[int]]:
        """For each defect, those that may share a die with it."""
        first, second, _ = self._pairs_within_reach
        joint_reaches = np.maximum(self._coverer.reaches[first], self._coverer.reaches[second])
        fit = self._coverer.stamps.wide_enough(joint_reaches).any(1)
        return self._adjacency(first[fit], second[fit])

    @cached_property
    def _crowding(self) -> list[set[int]]:
        """For each defect, those so close that its patch may run into them."""
        first, second, gaps_mm = self._pairs_within_reach
        close = gaps_mm < self._coverer.stamps.longest_mm / 4
        return self._adjacency(first[close], second[close])

    @cached_property
    def _pairs_within_reach(self) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]:
        """The pairs whose boxes lie less than the longest die apart, and that gap."""
        left, top, right, bottom = shapely.bounds(self._coverer.shapes).T
        gaps_mm = np.maximum(left[:, None] - right, top[:, None] - bottom)
        gaps_mm = np.maximum(gaps_mm, gaps_mm.T)
        first, second = np.nonzero(np.triu(gaps_mm < self._coverer.stamps.longest_mm, 1))
        return first, second, gaps_mm[first, second]

    def _adjacency(self, first: NDArray[np.intp], second: NDArray[np.intp]) -> list[set[int]]:
        neighbours = [set[int]() for _ in self._coverer.shapes]
        for a, b in zip(first.tolist(), second.tolist(), strict=True):
            neighbours[a].add(b)
            neighbours[b].add(a)
        return neighbours

    def _neighbourhoods(self, indices: set[int]) -> list[set[int]]:
        """Sets of defects whose patches cannot affect those of any other set."""
        pairs = [(a, b) for a in indices for b in (self.mates[a] | self._crowding[a] | {a}) & indices]
        links = np.array(pairs, int).reshape(-1, 2)
        graph = coo_array((np.ones(len(links)), links.T), shape=(len(self.mates),) * 2)
        _, labels = connected_components(graph)
        parts: dict[int, set[int]] = {}
        for index in sorted(indices):
            parts.setdefault(labels[index], set()).add(index)
        return list(parts.values())

    def moves(self, selection: Selection, index: int, useful: set[int], room: float) -> Iterator[tuple[Group, Cover]]:
        """Ways to remove one defect with at most `room` punches, the most promising first."""
        most = int(min(self._coverer.most_punches, room))
        if index not in self._patchable or most < 1:
            return
        # A knot in the way is taken whole, whether or not the grade needs that.
        in_the_way = (self._crowding[index] & self._keep_whole) - selection.removed
        partners = (self.mates[index] & (useful | in_the_way)) - selection.removed
        fits_alone = False
        for group in sorted(self._groups(index, partners), key=lambda group: (-len(group & useful), len(group))):
            if fits_alone and not (group - {index}) & useful:
                continue  # there is no need to take a harmless knot with it
            crowded = any((self._crowding[member] & useful) - selection.removed - group for member in group)
            for cover in islice(self._coverer.covers(group, 1, selection.placements), _ALTERNATIVES if crowded else 1):
                fits_alone = fits_alone or len(group) == 1
                yield group, cover
        if not fits_alone:
            touching = (self._crowding[index] & useful | in_the_way) - selection.removed
            yield from self._overlapping_moves(selection, index, touching, useful, most)

    def _overlapping_moves(
        self, selection: Selection, index: int, touching: set[int], useful: set[int], most: int
    ) -> Iterator[tuple[Group, Cover]]:
        """The defect with all that touch it, with each of them, and alone: each under the fewest punches that do."""
        groups = {frozenset({index, *touching}), frozenset({index}), *(frozenset({index, each}) for each in touching)}
        uncovered = sorted(groups, key=lambda group: (-len(group & useful), len(group), sorted(group)))
        for count in range(2, most + 1):
            for group in list(uncovered):
                if cover := next(self._coverer.covers(group, count, selection.placements), None):
                    uncovered.remove(group)
                    yield group, cover

    def _groups(self, index: int, partners: set[int]) -> list[Group]:
        """The defect with each set of partners that may fit one die together."""
        groups = [frozenset([index])]
        reaches = [self._coverer.reaches[index]]
        for partner in sorted(partners):
            joined = np.maximum(reaches, self._coverer.reaches[partner])
            for fitting in np.flatnonzero(self._coverer.stamps.wide_enough(joined).any(1)):
                groups.append(groups[fitting] | {partner})
                reaches.append(joined[fitting])
            if len(groups) > _MOST_GROUPS:
                largest = sorted(range(1, len(groups)), key=lambda at: -len(groups[at]))[:_MOST_GROUPS]
                groups = [groups[at] for at in (0, *largest)]
                reaches = [reaches[at] for at in (0, *largest)]
        return groups


class _Tree:
    """One run of branch and bound. A node is a selection, with the optional defects that it has decided to spare."""

    def __init__(self, search: Search, goal: _Goal) -> None:
        self._search = search
        self._goal = goal
        self._best: Selection | None = None
        self._descended = False  # the first descent is over
        mates = search.mates
        # Defects with the fewest possible partners go first, while those are still free.
        self._required = sorted(goal.must_go, key=lambda index: (len(mates[index] & goal.useful), index))
        # Of the optional, those that can take most others with them, and then the largest.
        shares = {index: share for budget in goal.budgets for index, share in budget.shares.items()}
        self._optional = sorted(
            (goal.useful - goal.must_go) & shares.keys(),
            key=lambda index: (-len(mates[index] & shares.keys()), -shares[index], index),
        )

    def best_from(self, start: Selection, nodes: int) -> Selection | None:
        """`nodes` may be visited after the first descent."""
        stack = [self._children(start, frozenset())]
        while stack and (not self._descended or nodes > 0):
            if child := next(stack[-1], None):
                if self._descended:
                    nodes -= 1
                stack.append(self._children(*child))
            else:
                stack.pop()
        return self._best

    def _children(self, selection: Selection, spared: Group) -> Iterator[tuple[Selection, Group]]:
        goal = self._goal
        index = self._next_defect(selection, spared)
        if index is None:
            self._reach_leaf(selection)
        else:
            for group, cover in self._search.moves(selection, index, goal.useful, self._room(selection)):
                yield selection.adding(group, cover), spared
            if index not in goal.must_go:
                yield selection, spared | {index}
            elif goal.best_effort and (not self._best or len(selection.failed) < len(self._best.failed)):
                yield selection.failing(index), spared
        self._descended = True

    def _next_defect(self, selection: Selection, spared: Group) -> int | None:
        for index in self._required:
            if index not in selection.removed and index not in selection.failed:
                return index
        exceeded = self._exceeded(selection)
        for index in self._optional:
            undecided = index not in selection.removed and index not in spared
            if undecided and any(index in budget.shares for budget in exceeded):
                return index
        return None

    def _exceeded(self, selection: Selection) -> list[Budget]:
        return [budget for budget in self._goal.budgets if budget.excess(selection.removed) > 0]

    def _reach_leaf(self, selection: Selection) -> None:
        acceptable = self._goal.best_effort or not self._exceeded(selection)
        if acceptable and (not self._best or selection.cost < self._best.cost):
            self._best = selection

    def _room(self, selection: Selection) -> float:
        """The bound: how many more punches the selection may take, and still be allowed and beat the best."""
        punches, best = len(selection.placements), self._best
        room = self._goal.most_punches - punches
        if not best:
            return room
        if (len(selection.failed), punches + 1, selection.area_mm2) >= best.cost:
            return 0
        if len(selection.failed) == len(best.failed):
            return min(room, len(best.placements) - punches)
        return room
