"""The planner against an exact solver, against one patch for each defect, and against the clock."""

import time

import numpy as np

from line_service.config.dies import Patcher
from line_service.config.recipe import Recipe
from line_service.grading.planner import plan
from tests.support.exact import against_exact
from tests.support.sheets import random_sheet


def run(_):
    rng, patcher, figures = np.random.default_rng(2), Patcher.load("ovals"), against_exact(400, 1)
    plan(*random_sheet(rng, 50), Recipe.load("patch-all"), patcher)  # as a line has long since done
    for name in "patch-all", "en-635-2":
        for count, repeats, size in (50, 30, (1300, 1300)), (500, 5, (1300, 2600)):
            recipe, times = Recipe.load(name), []
            for sheet in [random_sheet(rng, count, size) for _ in range(repeats)]:
                started = time.process_time()
                plan(*sheet, recipe, patcher)
                times.append(1000 * (time.process_time() - started))
            figures[f"{name}, {count} defects: median and worst ms"] = [np.median(times), max(times)]
    return figures
