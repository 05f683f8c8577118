from dataclasses import replace

import pytest

from line_service.config.settings import Settings
from line_service.domain.codes import Reason
from line_service.domain.plan import Refusal
from line_service.monitoring.diagnosis import Observations, diagnose
from line_service.transport.messages import CameraStatus
from tests.support.sheets import as_stored

SETTINGS = Settings(camera={"source": "simulator"}, cutters={"left": {}, "right": {}})
BLURRED = as_stored(Refusal(reason=Reason.BLURRED))


@pytest.fixture
def sound_line(inspector):
    return Observations(
        now_s=100,
        product=inspector.product,
        camera=CameraStatus(session="s", fault=None, detail="", metrics_port=1),
        worker_ports=[2],
        cutter_ports={"left": 0, "right": 3},
        recent=[],
        failures={},
        repeats_px=[],
        belt=None,
        hold_infeed=False,
        free_bytes=10**12,
    )


@pytest.mark.parametrize(
    ("change", "problems"),
    [
        ({}, {}),
        ({"camera": None}, {"camera_down": ""}),
        ({"worker_ports": []}, {"no_worker": ""}),
        ({"cutter_ports": {"left": 0}}, {"cutter_down": "right"}),
        ({"free_bytes": 10**8}, {"disk_low": ""}),
        ({"failures": {"store_failing": "disk full"}}, {"store_failing": "disk full"}),
        ({"recent": [(99, BLURRED)] * 2}, {}),
        ({"recent": [(99, BLURRED)] * 3}, {"not_inspecting": "the picture is blurred"}),
        ({"recent": [(30, BLURRED)] * 3}, {}),
    ],
)
def test_each_observation_gives_its_problem(sound_line, change, problems):
    assert dict(diagnose(replace(sound_line, **change), SETTINGS).problems) == problems


def test_only_processes_that_serve_metrics_are_targets(sound_line):
    assert diagnose(sound_line, SETTINGS).targets == [("camera", 1), ("worker", 2), ("cutter", 3)]
