import time

import pytest

from camera.sources import timing
from camera.sources.nodes import GenicamSettings
from camera.sources.timing import Encoder, FrameClock
from tests.camera.node_maps import Device, clock, integer, node_map, register

STANDARD = clock("TimestampLatch", "TimestampLatchValue")
OLDER_GIGE = clock("GevTimestampControlLatch", "GevTimestampValue") + integer("GevTimestampTickFrequency", 125_000_000)


@pytest.mark.parametrize(("nodes", "ticks_per_s"), [(STANDARD, 10**9), (OLDER_GIGE, 125_000_000)], ids=["ns", "ticks"])
def test_a_frame_that_waited_is_timed_by_the_cameras_clock(nodes, ticks_per_s):
    device, now_s = Device(ticks_per_s), time.monotonic()
    frame_clock = FrameClock(node_map(nodes, device=device))
    assert frame_clock.taken_s(device.ticks(now_s - 0.85), now_s) == pytest.approx(now_s - 0.85, abs=0.01)


@pytest.mark.parametrize(("nodes", "ticks"), [("", 5), (STANDARD, 0), (STANDARD, 5)], ids=["none", "zero", "another"])
def test_with_no_clock_to_trust_only_a_frame_that_cannot_have_waited_is_timed(nodes, ticks):
    device, now_s = Device(10**9), time.monotonic()
    frame_clock = FrameClock(node_map(nodes, device=device))
    frame_clock.found_no_frame(now_s)
    assert frame_clock.taken_s(ticks, now_s + 0.03) == now_s + 0.03
    assert frame_clock.taken_s(ticks, now_s + 0.85) is None


@pytest.mark.parametrize(
    ("later_s", "later_counts", "position_mm"),
    [(10.04, 1160, 520), (10.85, 4400, None), (10.85, 1000, 500), (10.04, 3, None)],
    ids=["watched", "paused", "paused on a stopped belt", "wrapped"],
)
def test_an_encoder_is_read_back_to_when_the_frame_was_taken(monkeypatch, later_s, later_counts, position_mm):
    device, settings = Device(1), GenicamSettings(encoder_node="EncoderValue", encoder_mm_per_count=0.5)
    nodes = node_map(register("EncoderValue", 16), device=device)
    encoder = Encoder(nodes, settings)
    device.counts = 1000
    monkeypatch.setattr(timing.time, "monotonic", lambda: 10)
    encoder.watch()
    device.counts = later_counts
    monkeypatch.setattr(timing.time, "monotonic", lambda: later_s)
    assert encoder.position_mm(10.01) == pytest.approx(position_mm)


def test_a_latched_count_needs_no_time():
    nodes = node_map(integer("ChunkEncoderValue", 700))
    assert Encoder(nodes, GenicamSettings(encoder_node="ChunkEncoderValue")).position_mm(None) == 700
