import json
from contextlib import closing

import pytest

from configs import UserError
from line_service.commissioning import checkup
from line_service.store import state
from line_service.store.database import connect
from tests.support.controller import line_in


def test_a_check_brings_no_voided_job_back(tmp_path, monkeypatch):
    monkeypatch.setattr(checkup, "_CUTTER_S", 1)
    settings = line_in(tmp_path, cutters={"a": {"link": "folder", "folder": tmp_path / "hot"}})
    with closing(connect(tmp_path, create=True)) as database, state.choosing(database, "cleared") as choices:
        choices.void_through = 17
    with pytest.raises(UserError, match="no heartbeat"):
        checkup.checks(settings)["cutter a"]()
    assert json.loads((tmp_path / "hot" / "signals.json").read_text())["void_through"] == 17


def test_a_check_before_the_first_run_makes_no_store(tmp_path):
    assert checkup.checks(line_in(tmp_path))["store"]() == "none yet" and not list(tmp_path.iterdir())
