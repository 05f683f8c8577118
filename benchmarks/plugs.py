"""Plugs for holes in real clear wood whose true pixels are known, from a stock of other boards."""

import time

import cv2
import numpy as np

from line_service.domain.allocator import Feeder, PlugAllocator
from line_service.inspection.plugs import Stock
from line_service.inspection.templates import Template
from models.bundle import LINE_INPAINTER
from models.data.clear import ClearWood
from models.data.dataset import load
from models.inpainting.registry import open_inpainter
from models.runtime import best_device

SIDE, SIZES_PX = 160, [(22, 36), (36, 58), (47, 87)]


def lab(picture):
    return cv2.cvtColor(picture.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)


def seam(picture, plug):
    """The mean ΔE between neighbouring pixels on the two sides of the plug's edge."""
    colours = lab(picture)
    return np.concatenate(
        [np.linalg.norm(np.diff(colours, axis=axis), axis=2)[np.diff(plug, axis=axis)] for axis in (0, 1)]
    ).mean()


def run(options):
    rng, inpainter = np.random.default_rng(0), open_inpainter(LINE_INPAINTER, best_device())
    spare, boards = (ClearWood(load([options.data / "timber" / split]), SIDE, rng) for split in ("val", "test"))
    strips = {
        str(number): np.dstack([spare.draw(), np.full((SIDE, SIDE), 255, np.uint8)]) for number in range(166)
    }  # 2 m²
    stock, cases = Stock(strips), []
    for number in range(120):
        truth = np.pad(boards.draw(), [((256 - SIDE) // 2,) * 2] * 2 + [(0, 0)], "reflect")
        plug = cv2.ellipse(np.zeros((256, 256), np.uint8), ((127.5, 127.5), SIZES_PX[number % 3], 0), 1, -1) > 0
        filled = truth.copy()
        filled[64:192, 64:192] = (
            inpainter.fill(truth[None, 64:192, 64:192] / np.float32(255), plug[None, 64:192, 64:192])[0] * 255
        ).round()
        cases.append((truth, Template(filled, np.diag([1 / 0.686, 1 / 0.686, 1]), plug, False)))

    figures = {}
    ways = {
        "next free": Feeder(choose="next"),
        "rim alone": Feeder(),
        "template": Feeder(),
        "template, forward only": Feeder(forward_only=True),
    }
    for name, feeder in ways.items():
        allocator, rows = PlugAllocator(list(strips)), []
        free = stock.free(allocator)
        for truth, template in cases:
            rim = (
                (cv2.dilate(template.plug.view(np.uint8), np.ones((11, 11), np.uint8)) > 0) & ~template.plug
                if name == "rim alone"
                else None
            )
            started = time.perf_counter()
            plug = allocator.allocate(stock.offers(template, free, allocator, feeder, rim), feeder)
            if not plug:
                break
            stock.block(free, plug.strip, [plug.box_mm])
            milliseconds, patched = (
                1000 * (time.perf_counter() - started),
                np.where(template.plug[..., None], stock.cut(plug, template), truth),
            )
            errors = (lab(patched) - lab(truth))[template.plug]
            rows.append(
                [
                    np.linalg.norm(errors, axis=1).mean(),
                    np.linalg.norm(errors.mean(0)),
                    seam(patched, template.plug),
                    plug.skipped_mm,
                    milliseconds,
                ]
            )
        figures[name] = dict(
            zip(["dE by pixel", "dE of the mean", "seam", "skipped mm", "ms"], np.mean(rows, 0).tolist(), strict=True)
        ) | {"plugs": len(rows)}
    return figures | {
        "the seam of uncut wood": float(np.mean([seam(truth, template.plug) for truth, template in cases]))
    }
