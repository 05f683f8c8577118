import shutil
from contextlib import contextmanager
from typing import NamedTuple

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.helpers import free_port, require, running, stored, wait_for

CONFIG = """
travel_s = 4
web.port = {port}
camera = {{ source = "simulator", belt = {{ sheets_per_s = 1.5, frame_px = 640, flaws_per_sheet = 5 }} }}
cutters.left = {{ punch = true, simulated = {{}} }}
cutters.right = {{ punch = true, simulated = {{}} }}
products.plain.recipe = "patch-all"
products."<b>fine</b> & co".recipe = "gost-3916-1"
"""


class Line(NamedTuple):
    config: object
    data: object
    url: str


@contextmanager
def running_line(folder, config, ready):
    """`ready` is asked of the data folder."""
    port = free_port()
    (folder / "line.toml").write_text(config.format(port=port))
    with running("run", "--config", folder / "line.toml"):
        wait_for(lambda: ready(folder / "veneer-data"))
        yield Line(folder / "line.toml", folder / "veneer-data", f"http://127.0.0.1:{port}")


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    """A running line with two cutters and two products."""
    with running_line(tmp_path_factory.mktemp("line"), CONFIG, lambda data: len(stored(data)) >= 3) as started:
        yield started


@pytest.fixture
def page():
    require(shutil.which("chromium"), "Chromium")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page = browser.new_page(viewport={"width": 1920, "height": 1080})
        page.set_default_timeout(30_000)
        expect.set_options(timeout=30_000)
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
        browser.close()
