from line_service.web.rendering import render
from tests.support.controller import Rig, line_in


def test_a_report_that_is_not_taken_shows_on_the_banner(tmp_path):
    with Rig(line_in(tmp_path)) as rig:
        rig.cutters["cutter"].send_json({"type": "report", "sequence": 7, "sheet_id": "x", "state": "applied"})
        rig.until(lambda: "cutter_misread" in rig.problems)
        assert "this cutter has no job 7" in render("status.html", health=rig.controller.health)
