"""A held sheet, from the camera to the person who grades it."""

import json

import pytest
from playwright.sync_api import expect

from tests.helpers import fetch, query, stored, wait_for
from tests.system.conftest import running_line

CONFIG = """
travel_s = 4
web.port = {port}
camera.source = "simulator"
camera.belt = {{ sheets_per_s = 1.5, frame_px = 640, flaws_per_sheet = 5, trouble_every = 2 }}
cutters.cutter = {{ punch = true, simulated = {{}} }}
"""


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    """Every second sheet on it is in trouble."""
    with running_line(tmp_path_factory.mktemp("line"), CONFIG, lambda data: len(held(data)) >= 2) as started:
        yield started


def held(data):
    return [record for record in stored(data) if record.outcome == "review"]


def test_a_held_sheet_gets_no_job_is_counted_and_is_no_label(line, veneer, tmp_path):
    record = held(line.data)[0]
    assert record.doubts and not record.patches and record.grade_after is None
    assert query(line.data, "SELECT 1 FROM sheets JOIN jobs USING (sequence) WHERE outcome = 'review'") == []
    counts = [each for each in fetch(f"{line.url}/metrics").splitlines() if each.startswith("veneer_held_total")]
    assert any(f'reason="{record.reason}"' in each and float(each.split()[-1]) >= 1 for each in counts)

    wait_for(lambda: list(line.data.rglob(f"*{record.identity.position_mm}/sheet.jpg")))
    wait_for(lambda: any(each.graded for each in stored(line.data)))
    veneer("dataset", "export", "--data-dir", line.data, "--out", tmp_path)
    exported = (tmp_path / "annotations" / "instances_default.json").read_text()
    assert not any(each.sheet_id in exported for each in held(line.data))


def test_a_person_gives_a_held_sheet_its_grade(line, page, veneer):
    record = held(line.data)[0]
    page.goto(f"{line.url}/history")
    page.get_by_label("Sheet id").fill(record.sheet_id)
    page.get_by_role("button", name="Search").click()
    page.get_by_role("link", name=record.sheet_id).click()
    expect(page.locator("#sheet")).to_contain_text(record.reason.words)
    expect(page.locator("#sheet .doubt").first).to_be_visible()

    page.get_by_role("button", name="Grade II", exact=True).click()
    expect(page.locator("#sheet")).to_contain_text("A person gave it grade II")
    listed = [json.loads(each) for each in veneer("records", "--data-dir", line.data).out.splitlines()]
    reviewed = next(each for each in listed if each["sheet_id"] == record.sheet_id)
    assert (reviewed["outcome"], reviewed["review"]["grade"]) == ("review", "II")
    assert query(line.data, f"SELECT grade_after FROM sheets WHERE sheet_id = '{record.sheet_id}'") == [("II",)]
