"""Ranks the places on the stock by how well a plug cut there would match a template."""

from functools import lru_cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from line_service.feeder import Taken
from line_service.inspection.templates import Template
from line_service.product import Feeder
from line_service.record import Plug

STRIP_MM_PER_PX = 0.686
_CELL_PX = np.array([2, 8])  # across the grain and along it, where little changes
_CELL_MM = _CELL_PX * STRIP_MM_PER_PX
_KERF_MM = 2  # around each plug
_COMPARED_CELLS = 400_000  # for one patch, which sets how many places get the close comparison
_OFFERS = 6
_HORIZON_ROWS = 300  # ahead of a forward-only feeder
_COLOUR_WEIGHT, _CONTRAST_WEIGHT = 3, 2  # against the grain pattern's squared error

Floats = NDArray[np.float32]


class Stock:
    """Strips are RGBA pictures with the grain running down, opaque where the wood may be used."""

    def __init__(self, strips: dict[str, NDArray[np.uint8]]) -> None:
        self.strips = strips
        shapes = [np.array(strip.shape[1::-1]) // _CELL_PX for strip in strips.values()]
        self._starts = np.cumsum([0, *(rows + 1 for _, rows in shapes)])  # laid end to end, a blocked row apart
        lab = np.zeros((self._starts[-1], max(columns for columns, _ in shapes), 3), np.float32)
        self._usable = np.zeros(lab.shape[:2], np.uint8)
        for strip, (columns, rows), start in zip(strips.values(), shapes, self._starts, strict=False):
            cells = cv2.resize(
                strip[: rows * _CELL_PX[1], : columns * _CELL_PX[0]].astype(np.float32) / 255,
                (columns, rows),
                interpolation=cv2.INTER_AREA,
            )
            lab[start : start + rows, :columns] = cv2.cvtColor(cells[..., :3], cv2.COLOR_RGB2Lab)
            self._usable[start : start + rows, :columns] = cells[..., 3] > 0.999
        self._lab, self._light = lab, np.ascontiguousarray(lab[..., 0])
        self._summaries = lru_cache(32)(self._summarise)

    def free(self, taken: Taken) -> NDArray[np.uint8]:
        """1 for each cell that may still be cut. `offers` takes this."""
        free = self._usable.copy()
        for strip, boxes in taken.boxes.items():
            self.block(free, strip, boxes)
        return free

    def block(self, free: NDArray[np.uint8], strip: str, boxes_mm: list[list[float]]) -> None:
        start = int(self._starts[list(self.strips).index(strip)])
        for left, top, right, bottom in (
            (np.reshape(boxes_mm, (-1, 2, 2)) / _CELL_MM).round().astype(int).reshape(-1, 4).tolist()
        ):
            free[start + top : start + bottom, left:right] = 0

    def offers(
        self,
        template: Template,
        free: NDArray[np.uint8],
        taken: Taken,
        feeder: Feeder,
        weights: NDArray[np.bool_] | None = None,
    ) -> list[Plug]:
        """The best first. `weights` says where in the tile to compare, if not under the die."""
        wanted, weight = _as_cells(template, template.plug if weights is None else weights)
        rows, columns = weight.shape
        if rows > len(free) or columns > free.shape[1]:
            return []
        fits = cv2.erode(
            free, np.ones((rows, columns), np.uint8), anchor=(0, 0), borderType=cv2.BORDER_CONSTANT, borderValue=(0,)
        )
        if feeder.forward_only:
            number, along_mm = taken.feeder_at()
            fits[: self._starts[number] + round(along_mm / _CELL_MM[1])] = 0
            fits[np.flatnonzero(fits.any(1))[_HORIZON_ROWS:]] = 0
        if feeder.choose == "next":
            places = np.flatnonzero(fits.any(1))[:_HORIZON_ROWS]
            places = places * fits.shape[1] + fits[places].argmax(1)
            costs, turned = np.zeros(len(places), np.float32), np.zeros(len(places), bool)
        else:
            places, costs, turned = self._best(wanted, weight, np.asarray(fits, np.uint8), feeder.forward_only)
        down, across = np.divmod(places, fits.shape[1])
        if feeder.forward_only:
            chosen = np.sort(np.unique(down, return_index=True)[1]).tolist()
        else:
            chosen, open_ = [], np.ones(len(places), bool)
            while len(chosen) < _OFFERS and open_.any():
                chosen.append(best := int(open_.argmax()))
                open_ &= (np.abs(down - down[best]) >= rows) | (np.abs(across - across[best]) >= columns)
        return [self._plug(down[at], across[at], weight.shape, bool(turned[at]), costs[at]) for at in chosen]

    def _best(
        self, wanted: Floats, weight: Floats, fits: NDArray[np.uint8], every_row: bool
    ) -> tuple[NDArray[np.intp], Floats, NDArray[np.bool_]]:
        """Shortlists by mean colour and contrast, then compares grain patterns both ways round."""
        colour = np.tensordot(weight, wanted, 2)
        pattern = wanted[..., 0] - colour[0]
        contrast = np.sqrt((weight * pattern**2).sum())
        summary, squares = self._summaries(*weight.shape)
        target = np.append(colour * _COLOUR_WEIGHT**0.5, contrast * _CONTRAST_WEIGHT**0.5).astype(np.float32)
        rough = squares - 2 * target @ summary + target @ target
        rough[fits.ravel() == 0] = np.inf
        if every_row:
            rows = np.flatnonzero(fits.any(1))
            places = (rows[:, None] * fits.shape[1] + rough.reshape(fits.shape)[rows].argsort(1)[:, :3]).ravel()
        else:
            sample, count = rough[::7], max(8 * _OFFERS, _COMPARED_CELLS // weight.size // 7)
            places = np.flatnonzero(
                rough <= np.partition(sample, min(count, len(sample) - 1))[min(count, len(sample) - 1)]
            )
        places = places[np.isfinite(rough[places])][: 4 * _COMPARED_CELLS // min(weight.size, 400)]
        windows = sliding_window_view(self._light, weight.shape)[np.divmod(places, fits.shape[1])].reshape(
            len(places), weight.size
        )
        windows -= colour[0]
        ways = [np.stack([part.ravel(), part[::-1, ::-1].ravel()], 1) for part in (weight, weight * pattern)]
        shade = windows @ ways[0]
        errors = np.square(windows) @ ways[0] - 2 * windows @ ways[1] + contrast**2
        # The shortlist took the brightness of the whole rectangle. Under the die is what will show.
        box_shade = summary[0, places] - target[0]
        costs = errors + (_COLOUR_WEIGHT - 1) * shade**2 + (rough[places] - box_shade**2)[:, None]
        order = costs.min(1).argsort()
        return places[order], costs.min(1)[order], costs.argmin(1)[order] == 1

    def _summarise(self, rows: int, columns: int) -> tuple[Floats, Floats]:
        """The mean colour and the contrast of the rectangle whose corner is at each cell, and their sum of squares."""
        means = cv2.blur(self._lab, (columns, rows), anchor=(0, 0)).reshape(-1, 3).T
        variance = cv2.blur(np.square(self._light), (columns, rows), anchor=(0, 0)).ravel() - means[0] ** 2
        summary = np.vstack([means * _COLOUR_WEIGHT**0.5, np.sqrt(_CONTRAST_WEIGHT * variance.clip(0))]).astype(
            np.float32, order="C"
        )
        return summary, np.square(summary).sum(0)

    def _plug(self, row: int, column: int, shape: tuple[int, ...], turned: bool, cost: float) -> Plug:
        number = int(np.searchsorted(self._starts, row, "right")) - 1
        size = np.array(shape[::-1]) * _CELL_MM
        centre = np.array([column, row - self._starts[number]]) * _CELL_MM + size / 2
        # A hair smaller, so that two plugs side by side do not overlap by rounding.
        size_mm, mismatch = (size - 0.05).round(2).tolist(), round(max(float(cost), 0), 2)
        return Plug(
            strip=list(self.strips)[number],
            centre_mm=centre.round(2).tolist(),
            size_mm=size_mm,
            turn_deg=180 if turned else 0,
            mismatch=mismatch,
        )

    def cut(self, plug: Plug, template: Template) -> NDArray[np.uint8]:
        """The strip around a plug, lying as it will in the template's tile."""
        to_strip = _tile_to_grain(template) * (-1 if plug.turn_deg else 1) / STRIP_MM_PER_PX
        size = template.plug.shape
        offset = np.array(plug.centre_mm) / STRIP_MM_PER_PX - 0.5 - to_strip @ (np.array(size) - 1) / 2
        tile = cv2.warpAffine(
            self.strips[plug.strip],
            np.column_stack([to_strip, offset]),
            size,
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        )
        return np.ascontiguousarray(tile[..., :3], np.uint8)


def _tile_to_grain(template: Template) -> NDArray[np.float64]:
    """From a tile's pixels to mm across the grain and along it: a turn, never a mirror."""
    return np.array([[0, -1], [1, 0]] if template.sideways else [[1, 0], [0, 1]]) * template.mm_per_px


def _as_cells(template: Template, where: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """The template in Lab on the stock's grid, over the rectangle that the plug uses up, and each cell's weight."""
    middle, to_grain = (np.array(where.shape) - 1) / 2, _tile_to_grain(template)
    x, y, width, height = cv2.boundingRect((where | template.plug).view(np.uint8))
    reach_mm = np.abs((np.array([[x, y], [x + width - 1, y + height - 1]]) - middle) @ to_grain.T).max(0)
    # In steps of two cells, so that a die's summaries are found again whatever its place between pixels.
    cells = 2 * np.ceil((reach_mm + _KERF_MM) / _CELL_MM).astype(int)
    to_tile = np.linalg.inv(to_grain) * STRIP_MM_PER_PX
    matrix = np.column_stack([to_tile, middle - to_tile @ (cells * _CELL_PX - 1) / 2])
    layers = cv2.merge([template.picture, where.view(np.uint8) * np.uint8(255)])
    fine = cv2.warpAffine(
        layers,
        matrix,
        (cells * _CELL_PX).tolist(),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    coarse = cv2.resize(fine.astype(np.float32) / 255, cells.tolist(), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.cvtColor(coarse[..., :3], cv2.COLOR_RGB2Lab), np.float32), np.asarray(
        coarse[..., 3] / coarse[..., 3].sum(), np.float32
    )
