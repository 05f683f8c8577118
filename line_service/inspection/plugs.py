"""Ranks the places on the stock by how well a plug cut there would match a template.

The stock is one grid of cells in CIE Lab, with its strips laid end to end. A place is the index of the cell at the
top left of the rectangle that a plug would use up.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from line_service.domain.allocator import Feeder, PlugAllocator
from line_service.domain.fitting import Plug, Rectangle
from line_service.inspection.templates import Template

STRIP_MM_PER_PX = 0.686
_CELL_PX = np.array([2, 8])  # across the grain and along it, where little changes
_CELL_MM = _CELL_PX * STRIP_MM_PER_PX
_KERF_MM = 2  # around each plug
_COMPARED_CELLS = 400_000  # for one patch, which sets how many places get the close comparison
_SAMPLE_STEP = 7  # one place in so many is enough to set the shortlist's limit
_SHORTLISTED_PER_ROW = 3  # for a forward-only feeder
_OFFERS = 6
_HORIZON_ROWS = 300  # ahead of a forward-only feeder
_COLOUR_WEIGHT = 3  # against the grain pattern's squared error
_CONTRAST_WEIGHT = 2

Floats = NDArray[np.float32]
Cells = NDArray[np.uint8]  # 1 or 0 for each cell of the stock


class _Ranking(NamedTuple):
    """Best first."""

    places: NDArray[np.intp]
    costs: Floats
    turned: NDArray[np.bool_]  # it matches better the other way round


class Stock:
    """Strips are RGBA pictures with the grain running down, opaque where the wood may be used."""

    def __init__(self, strips: dict[str, NDArray[np.uint8]]) -> None:
        self.strips = strips
        grids = [_in_cells(strip) for strip in strips.values()]
        self._starts = np.cumsum([0, *(len(grid) + 1 for grid in grids)])  # each strip's first row, a blocked row apart
        self._lab = np.zeros((self._starts[-1], max(grid.shape[1] for grid in grids), 3), np.float32)
        self._usable = np.zeros(self._lab.shape[:2], np.uint8)
        for grid, start in zip(grids, self._starts[:-1], strict=True):
            own = slice(start, start + len(grid)), slice(grid.shape[1])
            self._lab[own] = cv2.cvtColor(grid[..., :3], cv2.COLOR_RGB2Lab)
            self._usable[own] = grid[..., 3] > 0.999
        self._lightness = np.ascontiguousarray(self._lab[..., 0])
        self._summaries = lru_cache(32)(self._summarise)

    def match(
        self, templates: Mapping[int, Template], allocator: PlugAllocator, feeder: Feeder
    ) -> tuple[dict[int, list[Plug]], dict[int, Plug]]:
        """By patch id, the offers and the one chosen. Each choice is used up before the next patch looks."""
        free = self.free(allocator)
        offers, plugs = {}, {}
        for patch_id, template in templates.items():
            offers[patch_id] = self.offers(template, free, allocator, feeder)
            if plug := allocator.allocate(offers[patch_id], feeder):
                plugs[patch_id] = plug
                self.block(free, plug.strip, [plug.box_mm])
        return offers, plugs

    def free(self, allocator: PlugAllocator) -> Cells:
        """The cells that may still be cut."""
        free = self._usable.copy()
        for strip, boxes in allocator.used.items():
            self.block(free, strip, boxes)
        return free

    def block(self, free: Cells, strip: str, boxes_mm: list[Rectangle]) -> None:
        start = int(self._starts[list(self.strips).index(strip)])
        boxes = (np.reshape(boxes_mm, (-1, 2, 2)) / _CELL_MM).round().astype(int)
        for (left, top), (right, bottom) in boxes.tolist():
            free[start + top : start + bottom, left:right] = 0

    def offers(
        self,
        template: Template,
        free: Cells,
        allocator: PlugAllocator,
        feeder: Feeder,
        compared: NDArray[np.bool_] | None = None,
    ) -> list[Plug]:
        """The best first. `compared` says where in the tile to compare, if not under the die."""
        wanted, weight = _as_cells(template, template.plug if compared is None else compared)
        if weight.shape[0] > free.shape[0] or weight.shape[1] > free.shape[1]:
            return []
        footprint = np.ones(weight.shape, np.uint8)
        fits = cv2.erode(free, footprint, anchor=(0, 0), borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
        if feeder.forward_only:
            position = allocator.feeder_position()
            fits[: self._starts[position.strip_number] + round(position.along_mm / _CELL_MM[1])] = 0
            fits[np.flatnonzero(fits.any(1))[_HORIZON_ROWS:]] = 0
        ranking = _in_order(fits) if feeder.choose == "next" else self._rank(wanted, weight, fits, feeder.forward_only)
        rows, columns = np.divmod(ranking.places, fits.shape[1])
        chosen = _best_of_each_row(rows) if feeder.forward_only else _best_apart(rows, columns, weight.shape)
        return [
            self._plug(rows[at], columns[at], weight.shape, bool(ranking.turned[at]), ranking.costs[at])
            for at in chosen
        ]

    def _rank(self, wanted: Floats, weight: Floats, fits: Cells, every_row: bool) -> _Ranking:
        """Shortlists by mean colour and contrast, then compares grain patterns both ways round."""
        colour = np.tensordot(weight, wanted, 2)
        pattern = wanted[..., 0] - colour[0]
        contrast = np.sqrt((weight * pattern**2).sum())
        target = np.append(colour * _COLOUR_WEIGHT**0.5, contrast * _CONTRAST_WEIGHT**0.5).astype(np.float32)
        summary, squares = self._summaries(*weight.shape)
        distances = squares - 2 * target @ summary + target @ target  # squared, from each place's summary
        distances[fits.ravel() == 0] = np.inf
        places = _shortlist(distances, fits, weight.size, every_row)

        windows = sliding_window_view(self._lightness, weight.shape)[np.divmod(places, fits.shape[1])]
        windows = windows.reshape(len(places), weight.size) - colour[0]
        weights, patterns = _both_ways_round(weight), _both_ways_round(weight * pattern)
        pattern_errors = np.square(windows) @ weights - 2 * windows @ patterns + contrast**2
        # The shortlist took the brightness of the whole rectangle. Under the die is what will show.
        shade_under_die = windows @ weights
        shade_of_rectangle = summary[0, places] - target[0]
        other_errors = distances[places] - shade_of_rectangle**2
        costs = pattern_errors + (_COLOUR_WEIGHT - 1) * shade_under_die**2 + other_errors[:, None]
        order = costs.min(1).argsort()
        return _Ranking(places[order], costs.min(1)[order], costs.argmin(1)[order] == 1)

    def _summarise(self, rows: int, columns: int) -> tuple[Floats, Floats]:
        """(4, places): the weighted mean colour and contrast of a rectangle at each. And their sums of squares."""
        means = cv2.blur(self._lab, (columns, rows), anchor=(0, 0)).reshape(-1, 3).T
        variance = cv2.blur(np.square(self._lightness), (columns, rows), anchor=(0, 0)).ravel() - means[0] ** 2
        summary = np.vstack([means * _COLOUR_WEIGHT**0.5, np.sqrt(_CONTRAST_WEIGHT * variance.clip(0))])
        summary = summary.astype(np.float32, order="C")
        return summary, np.square(summary).sum(0)

    def _plug(self, row: int, column: int, shape: tuple[int, ...], turned: bool, cost: float) -> Plug:
        number = int(np.searchsorted(self._starts, row, "right")) - 1
        size_mm = np.array(shape[::-1]) * _CELL_MM
        centre_mm = np.array([column, row - self._starts[number]]) * _CELL_MM + size_mm / 2
        return Plug(
            strip=list(self.strips)[number],
            centre_mm=centre_mm.round(2).tolist(),
            size_mm=(size_mm - 0.05).round(2).tolist(),  # so that two plugs side by side do not overlap by rounding
            turn_deg=180 if turned else 0,
            mismatch=round(max(float(cost), 0), 2),
        )

    def cut(self, plug: Plug, template: Template) -> NDArray[np.uint8]:
        """The strip around a plug, lying as it will in the template's tile."""
        to_strip = _tile_to_grain(template) * (-1 if plug.turn_deg else 1) / STRIP_MM_PER_PX
        size = template.plug.shape
        offset = np.array(plug.centre_mm) / STRIP_MM_PER_PX - 0.5 - to_strip @ (np.array(size) - 1) / 2
        matrix = np.column_stack([to_strip, offset])
        tile = cv2.warpAffine(self.strips[plug.strip], matrix, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        return np.ascontiguousarray(tile[..., :3], np.uint8)


def _in_cells(strip: NDArray[np.uint8]) -> Floats:
    """RGBA from 0 to 1, for each whole cell."""
    columns, rows = np.array(strip.shape[1::-1]) // _CELL_PX
    whole = strip[: rows * _CELL_PX[1], : columns * _CELL_PX[0]]
    return cv2.resize(whole.astype(np.float32) / 255, (columns, rows), interpolation=cv2.INTER_AREA)


def _in_order(fits: Cells) -> _Ranking:
    """The leftmost free place in each row, with no regard for the match."""
    rows = np.flatnonzero(fits.any(1))[:_HORIZON_ROWS]
    places = rows * fits.shape[1] + fits[rows].argmax(1)
    return _Ranking(places, np.zeros(len(places), np.float32), np.zeros(len(places), bool))


def _shortlist(distances: Floats, fits: Cells, cells_per_plug: int, every_row: bool) -> NDArray[np.intp]:
    if every_row:
        rows = np.flatnonzero(fits.any(1))
        columns = distances.reshape(fits.shape)[rows].argsort(1)[:, :_SHORTLISTED_PER_ROW]
        places = (rows[:, None] * fits.shape[1] + columns).ravel()
    else:
        sample = distances[::_SAMPLE_STEP]
        rank = min(max(8 * _OFFERS, _COMPARED_CELLS // cells_per_plug // _SAMPLE_STEP), len(sample) - 1)
        places = np.flatnonzero(distances <= np.partition(sample, rank)[rank])
    most = 4 * _COMPARED_CELLS // min(cells_per_plug, 400)  # on plain stock, any number of places may tie
    return places[np.isfinite(distances[places])][:most]


def _both_ways_round(cells: Floats) -> Floats:
    return np.stack([cells.ravel(), cells[::-1, ::-1].ravel()], 1)


def _best_of_each_row(rows: NDArray[np.intp]) -> list[int]:
    return np.sort(np.unique(rows, return_index=True)[1]).tolist()


def _best_apart(rows: NDArray[np.intp], columns: NDArray[np.intp], shape: tuple[int, ...]) -> list[int]:
    """The best few that do not overlap, so that losing one to another worker does not lose them all."""
    chosen: list[int] = []
    left = np.ones(len(rows), bool)
    while len(chosen) < _OFFERS and left.any():
        best = int(left.argmax())
        chosen.append(best)
        left &= (np.abs(rows - rows[best]) >= shape[0]) | (np.abs(columns - columns[best]) >= shape[1])
    return chosen


def _tile_to_grain(template: Template) -> NDArray[np.float64]:
    """From a tile's pixels to mm across the grain and along it: a turn, never a mirror."""
    return np.array([[0, -1], [1, 0]] if template.sideways else [[1, 0], [0, 1]]) * template.mm_per_px


def _as_cells(template: Template, compared: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """The template in Lab on the stock's grid, over the rectangle that the plug uses up, and each cell's weight."""
    middle = (np.array(compared.shape) - 1) / 2
    to_grain = _tile_to_grain(template)
    x, y, width, height = cv2.boundingRect((compared | template.plug).view(np.uint8))
    reach_mm = np.abs((np.array([[x, y], [x + width - 1, y + height - 1]]) - middle) @ to_grain.T).max(0)
    # In steps of two cells, so that a die's summaries are found again whatever its place between pixels.
    cells = 2 * np.ceil((reach_mm + _KERF_MM) / _CELL_MM).astype(int)
    to_tile = np.linalg.inv(to_grain) * STRIP_MM_PER_PX
    fine = cv2.warpAffine(
        cv2.merge([template.picture, compared.view(np.uint8) * np.uint8(255)]),
        np.column_stack([to_tile, middle - to_tile @ (cells * _CELL_PX - 1) / 2]),
        (cells * _CELL_PX).tolist(),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    coarse = _in_cells(fine)
    return cv2.cvtColor(coarse[..., :3], cv2.COLOR_RGB2Lab), coarse[..., 3] / coarse[..., 3].sum()
