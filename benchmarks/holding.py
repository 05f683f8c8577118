"""How many simulated sheets are held: of those in trouble, which all should be, and of ordinary ones."""

from collections import Counter

import numpy as np

import line_service
from camera.simulator.grain import SPECIES
from camera.simulator.scene import Setup, empty_belt, render
from camera.simulator.troubles import TROUBLES, with_trouble
from models.data.pictures import find_pictures

SETUP = Setup(species=tuple(SPECIES))
SEED = 4242
ORDINARY_SHEETS = 200
SHEETS_PER_TROUBLE = 8


def is_held(record):
    return record.outcome in ("review", "reject", "not_inspected") and not record.patches


def run(options):
    common = {"mm_per_px": SETUP.mm_per_px, "templates": False}
    inspectors = {
        "guessed belt": line_service.PictureInspector(**common),
        "taught belt": line_service.PictureInspector(**common, belt=empty_belt(SETUP).astype(np.uint8)),
    }
    rng, let_through, ungraded = np.random.default_rng(SEED), Counter(), Counter()
    troubles = list(TROUBLES) * SHEETS_PER_TROUBLE
    for index in range(ORDINARY_SHEETS):
        scene = render(SETUP, SEED, index)
        spoilt = with_trouble(scene, SETUP, troubles[index], rng) if index < len(troubles) else None
        for belt, inspector in inspectors.items():
            ungraded[belt] += not inspector.inspect(scene.picture).record.graded
            if spoilt is not None and not is_held(inspector.inspect(spoilt).record):
                let_through[f"{belt}: {troubles[index]}"] += 1
    real = [inspectors["guessed belt"].inspect(file) for file in find_pictures([options.data / "sheets" / "images"])]
    return {
        f"of {len(troubles)} sheets in trouble, let through": dict(let_through),
        f"of {ORDINARY_SHEETS} ordinary sheets, held": dict(ungraded),
        f"of {len(real)} real sheets, held": sum(not each.record.graded for each in real),
    }
