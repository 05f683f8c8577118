import csv
import io
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime
from pathlib import Path

import pytest

from camera.calibration.model import Calibration
from line_service.config.dies import Patcher
from line_service.config.recipe import Recipe
from line_service.config.settings import StoreSettings
from line_service.config.shifts import Shifts
from line_service.grading.planner import plan
from line_service.store import database as schema
from line_service.store import jobs, pictures, sheets, state, stock
from line_service.store.database import connect
from line_service.store.pictures import Keep
from line_service.store.shifts import reports_on
from line_service.web.spreadsheet import as_csv
from tests.helpers import query, stored
from tests.support.sheets import as_stored, sheet_with

RELEASED = Path(__file__).parents[2] / "data"
HELSINKI = Shifts(time_zone="Europe/Helsinki")


def add(database, number, at=datetime(2027, 1, 1, tzinfo=UTC), **facts):
    clear = plan(*sheet_with([]), Recipe.load("en-635-2"), Patcher.load("ovals"))
    record = as_stored(clear, number, at, **facts)
    with database:
        return sheets.add(database, record), record


@pytest.fixture
def first_release(tmp_path):
    with closing(sqlite3.connect(tmp_path / schema.FILE)) as database:
        database.executescript((RELEASED / "store-1.sql").read_text())
    return tmp_path


def test_what_the_first_release_stored_opens_whole(first_release):
    records, database = stored(first_release), connect(first_release)
    assert len(records) == 3 and any(patch.plug and patch.appearance for record in records for patch in record.patches)
    assert (
        jobs.result(database, 1)["state"] == "applied"
        and stock.loaded(database)
        and state.read(database, state.Bookmark).sequence
    )
    assert Calibration.read(RELEASED / "calibration-1.json").lens.frame_px == (2048, 2048)


def test_a_migration_is_all_or_nothing_and_a_later_store_is_refused(first_release, monkeypatch):
    before, scripts = stored(first_release), schema.MIGRATIONS
    monkeypatch.setattr(schema, "MIGRATIONS", [*scripts, "DELETE FROM records; NONSENSE"])
    with pytest.raises(ValueError, match="cannot be opened"):
        connect(first_release)
    monkeypatch.setattr(schema, "MIGRATIONS", [*scripts, "CREATE TABLE later (a)"])
    assert stored(first_release) == before and query(first_release, "SELECT * FROM later") == []
    monkeypatch.undo()
    with pytest.raises(ValueError, match="later release"):
        connect(first_release)


def test_pictures_go_oldest_first_flagged_last_and_never_without_a_database(tmp_path):
    database, roomy = connect(tmp_path, create=True), StoreSettings(free_gb=0)
    for number in range(1, 6):
        sequence, record = add(database, number)
        pictures.save(tmp_path, record.sheet_id, {"sheet.jpg": bytes(100)}, roomy)
        with database:
            pictures.note(database, sequence, 100, Keep.RECENT)
    pictures.flag(database, 1, "wrong_call")

    def left():
        return sorted(int(file.parent.name) for file in tmp_path.rglob("sheet.jpg"))

    assert pictures.prune(database, tmp_path, StoreSettings(pictures_gb=310e-9, free_gb=0)) == 300 and left() == [
        1,
        4,
        5,
    ]
    database.close()
    (tmp_path / schema.FILE).unlink()
    pictures.prune(connect(tmp_path, create=True), tmp_path, StoreSettings(pictures_gb=0, free_gb=1e9))
    assert left() == [1, 4, 5]


@pytest.mark.parametrize(("day", "hours"), [(date(2027, 3, 27), 7), (date(2027, 10, 30), 9), (date(2027, 6, 1), 8)])
def test_the_night_shift_follows_the_clocks(tmp_path, day, hours):
    database, (start, end) = connect(tmp_path, create=True), HELSINKI.on(day)[2]
    for number, at in enumerate([start.timestamp() - 1, start.timestamp(), end.timestamp() - 1, end.timestamp()]):
        add(database, number, datetime.fromtimestamp(at, UTC))
    reports = reports_on(database, day, HELSINKI)
    assert [(each.hours, each.tables["Totals"]["sheets"]) for each in reports] == [(8, 0), (8, 1), (hours, 2)]
    assert HELSINKI.working_day(datetime.fromtimestamp(end.timestamp() - 1, UTC)) == day


def test_a_grades_name_stays_text_in_a_spreadsheet(tmp_path):
    add(
        database := connect(tmp_path, create=True),
        1,
        datetime(2027, 1, 1, 9, tzinfo=UTC),
        grade_before='=1+1,"',
        grade_after="1/2",
    )
    with database:
        database.execute("INSERT INTO jobs VALUES (1, 'a', 'applied', '', NULL)")
    cells = {
        row[3]
        for row in csv.reader(io.StringIO(as_csv(reports_on(database, date(2027, 1, 1), HELSINKI)).decode("utf-8-sig")))
    }
    assert {"'=1+1,\"", "'1/2"} <= cells
