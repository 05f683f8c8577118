"""A grade recipe: what each grade allows of each group of defects."""

from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator
from pydantic import NonNegativeFloat as Amount

import configs
from configs import Table, UserError


def _unless_given(default: float | None, **limits: Any) -> Any:
    """A key that is left out of the recipe's id unless it is set, since records and jobs name recipes by that."""
    return Field(default, exclude_if=lambda value: value == default, **limits)


class Allowance(Table):
    """The least of those given applies. With none, any number is allowed."""

    per_sheet: Amount | None = None
    per_m2: Amount | None = None
    per_m_of_width: Amount | None = None


class Rule(Allowance):
    """What one grade allows of one group. The counts are of defects."""

    largest_mm: Amount | None = None  # each defect's size, as the recipe measures it
    summed_mm_per_m2: Amount | None = None
    longest_mm: Amount | None = None
    longest_share: Amount | None = None  # of the sheet's length along the grain
    widest_mm: Amount | None = None
    largest_mm2: Amount | None = _unless_given(None)  # each defect's area
    area_share: Amount | None = _unless_given(None, le=1)  # their areas added up, over the sheet's


class Grade(Table):
    """One grade of a standard."""

    name: str = Field(min_length=1)
    patches: Allowance = Allowance()
    out_of_square_mm: Amount | None = _unless_given(None)  # the difference between the diagonals
    limits: dict[str, Rule]  # by group


class Group(Table):
    """Kinds of defect that share their limits."""

    kinds: list[str]
    patch: bool = False  # a punch may be spent on these
    keep_whole: bool = False  # a patch takes all of one, or does not touch it
    measure: Literal["across", "longest"] | None = None  # where it differs from the recipe's
    ignore_below_mm: Amount | None = None


class Recipe(Table):
    """A standard, as a mill applies it."""

    name: str
    measure: Literal["across", "longest"]  # across the grain, or the defect's longest extent
    rounding: Literal["down", "nearest", "up"]  # of a count allowed per m² or per m, to a whole number
    ignore_below_mm: Amount
    trim_mm: Amount = _unless_given(0)  # cut off each edge later, so that defects there do not count
    target: str | None = None  # no punch is spent on a better grade; by default the first
    patch_all: bool = False  # patch whatever the target forbids, even where the grade does not rise
    groups: dict[str, Group]
    grades: list[Grade] = Field(min_length=1)  # best first

    @model_validator(mode="after")
    def _complete(self) -> Self:
        names = [grade.name for grade in self.grades]
        _refuse_repeats("grade", names)
        _refuse_repeats("kind", [kind for group in self.groups.values() for kind in group.kinds])
        if self.target is not None and self.target not in names:
            raise UserError(configs.unknown("target", self.target, names))
        for grade in self.grades:
            if stray := [group for group in grade.limits if group not in self.groups]:
                raise UserError(f"grade {grade.name}: {configs.unknown('group', stray[0], list(self.groups))}")
            if missing := [group for group in self.groups if group not in grade.limits]:
                remedy = f"write `limits.{missing[0]} = {{}}` to allow any"
                raise UserError(f"grade {grade.name} has no rule for {missing[0]}: {remedy}")
        return self

    @classmethod
    def load(cls, name: str | Path) -> Self:
        return cls.check(configs.read(configs.locate("recipes", name)), name)

    @property
    def target_rank(self) -> int:
        return [grade.name for grade in self.grades].index(self.target) if self.target else 0

    def grade_name(self, rank: int) -> str | None:
        """None for the rank below the last grade."""
        return self.grades[rank].name if rank < len(self.grades) else None

    def names(self, kind: str) -> bool:
        return any(kind in group.kinds for group in self.groups.values())

    def group_of(self, kind: str) -> str:
        for name, group in self.groups.items():
            if kind in group.kinds:
                return name
        raise UserError(f"the recipe {self.name} has no rule for the kind '{kind}': add it to a group")

    def warnings(self) -> list[str]:
        """One for each limit in which a grade is stricter than the one above it."""
        found = []
        for higher, lower in pairwise(self.grades):
            stricter = {"patches": _stricter_keys(lower.patches, higher.patches)}
            stricter |= {group: _stricter_keys(lower.limits[group], higher.limits[group]) for group in self.groups}
            for group, keys in stricter.items():
                found += [f"{self.name}: {lower.name} is stricter than {higher.name} in {group}.{key}" for key in keys]
        return found


def _refuse_repeats(what: str, names: list[str]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise UserError(f"the {what} '{name}' is listed twice")


def _stricter_keys(lower: Allowance, higher: Allowance) -> list[str]:
    if 0 in (higher.per_sheet, higher.per_m2, higher.per_m_of_width):
        return []  # nothing is stricter than none
    ours, theirs = lower.model_dump(exclude_none=True), higher.model_dump(exclude_none=True)
    if not theirs:
        return list(ours)
    return [key for key, limit in ours.items() if key in theirs and limit < theirs[key]]
