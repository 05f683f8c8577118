"""A store that is deleted or damaged, and pictures that cannot be saved."""

import json
import shutil
from urllib.error import HTTPError

import pytest

from line_service.config.settings import load_settings
from line_service.store.database import FILE, StoreLostError
from tests.helpers import fetch, free_port, query, running, stored, wait_for
from tests.support.controller import Rig, line_in

CONFIG = """
data_dir = "data"
web.port = {port}
store.free_gb = 0
camera = {{ source = "simulator", belt.frame_px = 256 }}
cutters.cutter.simulated = {{}}
products.all.recipe = "patch-all"
"""


@pytest.fixture
def config(tmp_path):
    """Of a line that has stored two sheets."""
    (path := tmp_path / "line.toml").write_text(CONFIG.format(port=free_port()))
    with Rig(load_settings(path)) as rig:
        rig.feed(2)
    return path


def zero_the_page_of(table, data):
    ((page, size),) = query(
        data, f"SELECT rootpage, page_size FROM sqlite_master, pragma_page_size WHERE name = '{table}'"
    )
    with (data / FILE).open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(bytes(size))


def get(config, path):
    try:
        return 200, fetch(load_settings(config).web.url + path)
    except HTTPError as refusal:
        return refusal.code, refusal.read().decode()


def problems(config):
    return json.loads(get(config, "/health")[1])["problems"]


@pytest.mark.parametrize("name", [FILE, f"{FILE}-wal"])
@pytest.mark.parametrize("replaced", [False, True])
def test_no_job_goes_out_from_a_store_that_is_gone(tmp_path, name, replaced):
    with Rig(line_in(tmp_path)) as rig:
        rig.feed()
        (tmp_path / name).rename(tmp_path / "aside")
        if replaced:
            shutil.copy(tmp_path / "aside", tmp_path / name)
        with pytest.raises(StoreLostError, match="deleted or replaced"):
            rig.feed()
        assert len(rig.jobs["cutter"]) == 1


def test_a_deleted_store_is_a_fault_until_it_is_restored(config, veneer, tmp_path):
    data = tmp_path / "data"
    veneer("backup", "--data-dir", data, "--out", tmp_path / "copy")
    with running("controller", "--config", config):
        wait_for(lambda: "camera_down" in problems(config))
        (data / FILE).unlink()
        assert "deleted" in wait_for(lambda: problems(config).get("store_lost"), 10)
        wait_for(lambda: 'veneer_problem{problem="store_lost"} 1' in get(config, "/metrics")[1], 10)
    with running("controller", "--config", config):
        assert "is missing" in wait_for(lambda: problems(config).get("store_lost"))
    assert "is missing" in veneer("check", "--config", config, status=1).err and not (data / FILE).exists()

    data.rename(tmp_path / "aside")
    shutil.copytree(tmp_path / "copy", data)
    assert "ok  store: 2 sheets" in veneer("check", "--config", config).out
    with Rig(load_settings(config), "later") as rig:
        rig.feed()
    assert len(stored(data)) == 3


def test_a_damaged_store_keeps_the_page_up_with_the_cause(config, tmp_path):
    zero_the_page_of("state", tmp_path / "data")
    with running("controller", "--config", config) as controller:
        assert "line.sqlite is damaged" in wait_for(lambda: problems(config).get("store_lost"))
        for path, status in ("/health", 503), ("/", 503), ("/history", 503), ("/now?sheet=true", 200):
            answer = get(config, path)
            assert answer[0] == status and "line.sqlite is damaged" in answer[1]
        assert controller.poll() is None


@pytest.mark.parametrize("table", ["state", "records", "sheets_by_time", "events"])
def test_the_check_finds_a_zeroed_page(config, veneer, tmp_path, table):
    zero_the_page_of(table, tmp_path / "data")
    assert "line.sqlite is damaged" in veneer("check", "--config", config, status=1).err


def test_the_check_finds_damage_inside_a_record(config, veneer, tmp_path):
    (packed,), _ = query(tmp_path / "data", "SELECT zlib_json FROM records")
    path = tmp_path / "data" / FILE
    path.write_bytes(path.read_bytes().replace(packed[100:200], bytes(100)))
    assert "line.sqlite is damaged" in veneer("check", "--config", config, status=1).err


def test_pictures_that_cannot_be_saved_are_a_problem_until_they_can(config, veneer, tmp_path):
    shutil.rmtree(pictures := tmp_path / "data" / "pictures")
    pictures.write_text("in the way")
    assert f"cannot write in {pictures}" in veneer("check", "--config", config, status=1).err
    with Rig(load_settings(config), "later") as rig:
        rig.feed(3)
        assert rig.until(lambda: rig.problems.get("pictures_failing")) == f"Not a directory in {pictures}"
        assert "no_templates" not in rig.problems
        pictures.unlink()
        rig.feed()
        rig.until(lambda: "pictures_failing" not in rig.problems)
