"""A grade recipe: what each grade allows of each group of defects."""

from itertools import pairwise
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator
from pydantic import NonNegativeFloat as Amount

import configs
from configs import Table, UserError


class Allowance(Table):
    """The least of those given applies. With none, any number is allowed."""

    per_sheet: Amount | None = None
    per_m2: Amount | None = None
    per_m_of_width: Amount | None = None


class Rule(Allowance):
    largest_mm: Amount | None = None  # each defect's size, as the recipe measures it
    summed_mm_per_m2: Amount | None = None
    longest_mm: Amount | None = None
    longest_share: Amount | None = None  # of the sheet's length along the grain
    widest_mm: Amount | None = None


class Grade(Table):
    name: str = Field(min_length=1)
    patches: Allowance = Allowance()
    limits: dict[str, Rule]  # by group


class Group(Table):
    kinds: list[str]
    patch: bool = False  # a punch may be spent on these
    keep_whole: bool = False  # a patch takes all of one, or does not touch it
    measure: Literal["across", "longest"] | None = None  # where it differs from the recipe's
    ignore_below_mm: Amount | None = None


class Recipe(Table):
    name: str
    measure: Literal["across", "longest"]  # across the grain, or the defect's longest extent
    rounding: Literal["down", "nearest", "up"]  # of a count allowed per m² or per m, to a whole number
    ignore_below_mm: Amount
    target: str | None = None  # no punch is spent on a better grade; by default the first
    patch_all: bool = False  # patch whatever the target forbids, even where the grade does not rise
    groups: dict[str, Group]
    grades: list[Grade] = Field(min_length=1)  # best first

    @model_validator(mode="after")
    def _complete(self) -> Self:
        names, kinds = (
            [grade.name for grade in self.grades],
            [kind for group in self.groups.values() for kind in group.kinds],
        )
        for what, listed in ("grade", names), ("kind", kinds):
            if twice := next((name for name in listed if listed.count(name) > 1), None):
                raise UserError(f"the {what} '{twice}' is listed twice")
        if self.target is not None and self.target not in names:
            raise UserError(configs.unknown("target", self.target, names))
        for grade in self.grades:
            for group in grade.limits.keys() - self.groups.keys():
                raise UserError(f"grade {grade.name}: {configs.unknown('group', group, list(self.groups))}")
            for group in self.groups.keys() - grade.limits.keys():
                raise UserError(
                    f"grade {grade.name} has no rule for {group}: write `limits.{group} = {{}}` to allow any"
                )
        return self

    @classmethod
    def load(cls, name: str | Path) -> Self:
        return cls.check(configs.read(configs.locate("recipes", name)), name)

    @property
    def target_rank(self) -> int:
        return [grade.name for grade in self.grades].index(self.target) if self.target else 0

    def group_of(self, kind: str) -> str:
        for name, group in self.groups.items():
            if kind in group.kinds:
                return name
        raise UserError(f"the recipe {self.name} has no rule for the kind '{kind}': add it to a group")

    def warnings(self) -> list[str]:
        found = []
        for higher, lower in pairwise(self.grades):
            pairs = {"patches": (higher.patches, lower.patches)} | {
                g: (higher.limits[g], lower.limits[g]) for g in self.groups
            }
            for group, (upper, under) in pairs.items():
                if 0 in (upper.per_sheet, upper.per_m2, upper.per_m_of_width):
                    continue  # nothing is stricter than none
                theirs = upper.model_dump()
                for key, value in under.model_dump(exclude_none=True).items():
                    unlimited = theirs[key] is None and not any(theirs.values())
                    if unlimited or (theirs[key] is not None and value < theirs[key]):
                        found.append(f"{self.name}: {lower.name} is stricter than {higher.name} in {group}.{key}")
        return found
