"""Hands out the plugs on offer so that no place on the stock is cut twice."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from pydantic import NonNegativeFloat

from configs import Table
from line_service.domain.fitting import Fit, Plug, Rectangle

_WASTE_COST_PER_MM = 0.01  # in units of mismatch


class Feeder(Table):
    """How plugs are taken from the stock."""

    choose: Literal["best", "next"] = "best"
    forward_only: bool = False
    most_skip_mm: NonNegativeFloat = 150  # before each plug, if forward only


class FeederPosition(NamedTuple):
    """These compare in the order in which the stock passes through a feeder."""

    strip_number: int
    along_mm: float


class PlugAllocator:
    """The rectangles `used` up on each loaded strip, in the order of loading."""

    def __init__(self, strips: Sequence[str], used: Mapping[str, list[Rectangle]] | None = None) -> None:
        self.used = {strip: list((used or {}).get(strip, [])) for strip in strips}

    def copy(self) -> "PlugAllocator":
        return PlugAllocator(list(self.used), self.used)

    def feeder_position(self) -> FeederPosition:
        """The end of the last plug on the last strip touched."""
        ends = [
            FeederPosition(number, max(bottom for *_, bottom in boxes))
            for number, boxes in enumerate(self.used.values())
            if boxes
        ]
        return max(ends, default=FeederPosition(0, 0))

    def allocate(self, offers: Sequence[Plug], feeder: Feeder) -> Plug | None:
        """`offers` come best first. The one returned is now used."""
        offers = [offer for offer in offers if offer.strip in self.used]
        plug = self._best_ahead(offers, feeder) if feeder.forward_only else next(filter(self._is_free, offers), None)
        if plug:
            self.used[plug.strip].append(plug.box_mm)
        return plug

    def allocate_all(self, fits: Mapping[int, Fit], feeder: Feeder) -> dict[int, Plug]:
        """By patch id, for those that get one."""
        plugs = {patch_id: self.allocate(fit.offers, feeder) for patch_id, fit in fits.items()}
        return {patch_id: plug for patch_id, plug in plugs.items() if plug}

    def _is_free(self, plug: Plug) -> bool:
        boxes = np.reshape(self.used[plug.strip], (-1, 4))
        own = plug.box_mm
        overlapping = (boxes[:, :2] < own[2:]) & (boxes[:, 2:] > own[:2])
        return not overlapping.all(1).any()

    def _best_ahead(self, offers: list[Plug], feeder: Feeder) -> Plug | None:
        """Weighs a better match against the stock that is skipped to reach it."""
        position = self.feeder_position()
        numbers = {strip: number for number, strip in enumerate(self.used)}
        starts = [(FeederPosition(numbers[offer.strip], offer.box_mm[1]), offer) for offer in offers]
        ahead = [(start, offer) for start, offer in starts if start >= position]
        if not ahead:
            return None
        nearest = min(start for start, _ in ahead)
        from_mm = position.along_mm if nearest.strip_number == position.strip_number else 0
        skip_mm = feeder.most_skip_mm if feeder.choose == "best" else 0
        furthest = FeederPosition(nearest.strip_number, max(nearest.along_mm, from_mm + skip_mm))
        within_reach = [(start.along_mm - from_mm, offer) for start, offer in ahead if start <= furthest]
        skipped_mm, plug = min(within_reach, key=lambda each: each[1].mismatch + _WASTE_COST_PER_MM * each[0])
        return plug.model_copy(update={"skipped_mm": round(skipped_mm, 1)})
