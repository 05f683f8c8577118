"""Which of the plugs on offer may be cut, given those already taken. Workers and the controller both use this."""

from collections.abc import Sequence

import numpy as np

from line_service.product import Feeder
from line_service.record import Plug

_WASTE_COST_PER_MM = 0.01  # in units of mismatch


class Taken:
    """The rectangles used up on each strip, as left, top, right and bottom in mm."""

    def __init__(self, strips: Sequence[str], boxes: dict[str, list[list[float]]] | None = None) -> None:
        self.boxes = {strip: list((boxes or {}).get(strip, [])) for strip in strips}

    def add(self, plug: Plug) -> None:
        self.boxes[plug.strip].append(box_of(plug))

    def feeder_at(self) -> tuple[int, float]:
        """The last strip touched, by its number, and how far along it."""
        ends = [(number, max(box[3] for box in boxes)) for number, boxes in enumerate(self.boxes.values()) if boxes]
        return max(ends, default=(0, 0))

    def choose(self, offers: Sequence[Plug], feeder: Feeder) -> Plug | None:
        """`offers` come best first. The one returned is now taken."""
        offers = [offer for offer in offers if offer.strip in self.boxes]
        plug = self._ahead(offers, feeder) if feeder.forward_only else next(filter(self._free, offers), None)
        if plug:
            self.add(plug)
        return plug

    def _free(self, plug: Plug) -> bool:
        boxes, own = np.reshape(self.boxes[plug.strip], (-1, 4)), box_of(plug)
        return not ((boxes[:, :2] < own[2:]) & (boxes[:, 2:] > own[:2])).all(1).any()

    def _ahead(self, offers: list[Plug], feeder: Feeder) -> Plug | None:
        at, numbers = self.feeder_at(), {strip: number for number, strip in enumerate(self.boxes)}
        if not (
            starts := [(start, offer) for offer in offers if (start := (numbers[offer.strip], box_of(offer)[1])) >= at]
        ):
            return None
        number, nearest_mm = min(start for start, _ in starts)
        from_mm = at[1] if number == at[0] else 0
        last_mm = max(nearest_mm, from_mm + feeder.most_skip_mm * (feeder.choose == "best"))
        within = [(start[1] - from_mm, offer) for start, offer in starts if start <= (number, last_mm)]
        skipped_mm, plug = min(within, key=lambda each: each[1].mismatch + _WASTE_COST_PER_MM * each[0])
        return plug.model_copy(update={"skipped_mm": round(skipped_mm, 1)})


def box_of(plug: Plug) -> list[float]:
    return [round(plug.centre_mm[axis] + sign * plug.size_mm[axis] / 2, 2) for sign in (-1, 1) for axis in (0, 1)]
