from contextlib import closing

import numpy as np

from line_service.config.dies import Patcher
from line_service.config.recipe import Recipe
from line_service.grading.planner import plan
from line_service.store import sheets
from line_service.store.database import connect
from tests.support.sheets import as_stored, random_sheet


def store_sheets(folder, patcher):
    rng, recipe = np.random.default_rng(0), Recipe.load("patch-all")
    with closing(connect(folder, create=True)) as database, database:
        for number in range(5):
            planned = plan(*random_sheet(rng, 20), recipe, patcher)
            sheets.add(database, as_stored(planned, number, made_with={"dies_id": patcher.id}))


def test_sheets_are_planned_again_with_the_dies_that_they_had(veneer, tmp_path):
    store_sheets(tmp_path, Patcher.load("mixed"))
    regrade = "regrade", "--data-dir", tmp_path, "--recipe", "patch-all", "--json"
    own, ovals = veneer(*regrade).json, veneer(*regrade, "--dies", "ovals").json
    assert own["then"]["punches"] == own["now"]["punches"] != ovals["then"]["punches"]


def test_dies_that_are_not_shipped_are_asked_for(veneer, tmp_path):
    store_sheets(tmp_path, Patcher.load("ovals").model_copy(update={"margin_mm": 3}))
    assert "--dies" in veneer("regrade", "--data-dir", tmp_path, "--recipe", "patch-all", status=2).err
