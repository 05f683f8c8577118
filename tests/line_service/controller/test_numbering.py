import shutil
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from line_service.store import numbering, sheets, state
from line_service.store.backup import backup
from line_service.store.database import connect
from tests.support.controller import Rig, line_in


def issue(data, run, count):
    """The jobs of one run of the line, at no more than a line's pace."""
    with Rig(line_in(data), run) as rig:
        rig.feed(count)
    time.sleep(count / 4)
    return rig.jobs["cutter"]


@pytest.mark.parametrize("restored", [True, False])
def test_no_number_is_issued_again_after_the_data_folder_is_lost(tmp_path, restored):
    data = tmp_path / "data"
    issued = issue(data, "a", 1)
    backup(data, tmp_path / "copy", False)
    issued += issue(data, "b", 2)
    shutil.rmtree(data)
    if restored:
        shutil.copytree(tmp_path / "copy", data)
    with Rig(line_in(data), "c") as rig, closing(connect(data)) as database:
        state.clear_line(database)  # which must reach the jobs that only the cutter remembers
        rig.until(lambda: rig.signals.get("void_through", 0) >= issued[-1]["sequence"])
        rig.feed()
        assert rig.jobs["cutter"][0]["sequence"] > issued[-1]["sequence"]
        assert [sheet.identity.run for sheet in sheets.latest(database, 2)] == (["a", "c"] if restored else ["c"])


def test_a_clock_that_was_set_back_lowers_no_number(tmp_path):
    (job,) = issue(tmp_path, "a", 1)
    with closing(connect(tmp_path)) as database:
        numbering.skip_ahead(database, datetime(1970, 1, 1, tzinfo=UTC))
        assert numbering.highest(database) == job["sequence"]


def test_a_job_expires_when_its_travel_and_its_wait_are_over(tmp_path):
    (job,) = issue(tmp_path, "a", 1)
    captured, expires = (datetime.fromisoformat(job[name]) for name in ("captured_at", "expires_at"))
    assert expires - captured == timedelta(seconds=4 + 600)
