from contextlib import closing

import cv2
import numpy as np
import pytest

from camera.sources import Fault, Shot
from camera.sources.genicam import GenicamSource, frames_between
from camera.sources.nodes import GenicamSettings
from configs import UserError
from line_service.commissioning.cameras import grab
from tests.helpers import SIMULATOR, wait_for

PICTURE = cv2.resize(np.array([[[220, 120, 30], [40, 90, 200]], [[90, 200, 60], [200, 200, 200]]], np.uint8), (128, 96))


def open_camera(camera, **settings):
    return closing(GenicamSource(GenicamSettings(cti=[camera.producer], serial="SN_InterfaceA_1", **settings)))


def events(source, count):
    seen = []
    wait_for(lambda: seen.extend(source.read(0.05)) or len(seen) >= count, 10)
    return ["frame" if isinstance(event, Shot) else (event.kind, event.frames) for event in seen]


def as_sent(colours, depth):
    """The picture in a pixel format, built from the standards' own descriptions."""
    values = PICTURE[..., 1]
    if colours != "Mono":
        order = {"RG": "RGGB", "GR": "GRBG", "GB": "GBRG", "BG": "BGGR"}[colours[-2:]]
        planes = np.tile(np.reshape(["RGB".index(letter) for letter in order], (2, 2)), (48, 64))
        values = np.take_along_axis(PICTURE, planes[..., None], 2)[..., 0]
    if depth == "8":
        return np.ascontiguousarray(values)
    bits = int(depth[:2])
    wide = (values.astype("<u2") << bits - 8) | 1
    if depth.endswith("Packed"):
        return np.stack([values[:, ::2], np.full((96, 64), 0x11, np.uint8), values[:, 1::2]], 2)
    if depth.endswith("p"):
        return np.packbits((wide[..., None] >> np.arange(bits) & 1).reshape(96, -1), axis=1, bitorder="little")
    return wide


def test_every_format_keeps_its_colours_with_and_without_padding(camera):
    with open_camera(camera) as source:
        for colours in "Mono", "BayerRG", "BayerGR", "BayerGB", "BayerBG":
            for depth in "8", "10", "12", "16", "10p", "12p", "10Packed", "12Packed":
                camera.serve(PICTURE, colours + depth, as_sent(colours, depth), padding=camera.count % 3 * 7)
                expected = PICTURE[..., 1:2] if colours == "Mono" else PICTURE
                assert np.abs(grab(source, 5).rgb().astype(int) - expected)[2:-2, 2:-2].max() <= 3, colours + depth
        camera.serve(PICTURE, "BGR8", PICTURE[..., ::-1].copy(), padding=5)
        assert np.array_equal(grab(source, 5).rgb(), PICTURE)


def test_a_frame_outlives_its_buffer(camera):
    with open_camera(camera) as source:
        for shade in range(40):
            camera.serve(np.full_like(PICTURE, shade))
        frames = [grab(source, 5) for _ in range(40)]
    assert [np.unique(frame.rgb()).tolist() for frame in frames] == [[shade] for shade in range(40)]


def test_an_unsupported_format_is_named(camera):
    camera.serve(PICTURE, "YUV422_8")
    with open_camera(camera) as source, pytest.raises(UserError, match="YUV422_8 is not supported"):
        grab(source, 5)


def test_lost_and_incomplete_frames_are_counted_once_and_a_wrap_is_no_loss(camera):
    for frame_id in 65530, 65531, 65532, 65535, 1:
        camera.serve(PICTURE, frame_id=frame_id, incomplete=frame_id == 65531)
    with open_camera(camera) as source:
        assert events(source, 6) == ["frame", ("incomplete_frame", 1), "frame", ("lost_frames", 2), "frame", "frame"]


@pytest.mark.parametrize(("last", "following", "lost"), [(65534, 2, 2), (70000, 70003, 2), (500, 1, 0)])
def test_frames_between(last, following, lost):
    assert frames_between(last, following) == lost


@pytest.mark.parametrize(("fault", "kind"), [("absent", "absent"), ("fail", "io_error")])
def test_it_resumes_by_itself(camera, fault, kind):
    with open_camera(camera) as source:
        with camera.fault(fault):
            (event,) = source.read(0.05)
            assert isinstance(event, Fault) and event.kind == kind
        camera.serve(PICTURE)
        assert events(source, 1) == ["frame"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"nodes": [("Width", 99999)]}, r"refused Width = 99999: it allows \d+ to \d+"),
        ({"trigger": "Line9"}, "refused TriggerSource = Line9: it allows .*Software"),
        ({"exposure_us": 100}, "no node ExposureTime"),
    ],
)
def test_a_refused_value_names_the_node(camera, settings, message):
    with open_camera(camera, **settings) as source, pytest.raises(UserError, match=message):
        source.read(0.05)


def test_region_and_software_trigger():
    settings = GenicamSettings(cti=[SIMULATOR], region_px=(0, 0, 640, 480), trigger="software", triggers_per_s=20)
    with closing(GenicamSource(settings)) as source:
        assert grab(source, 5).rgb().shape == (480, 640, 3)


def test_cameras_and_grab(veneer, tmp_path, monkeypatch):
    monkeypatch.setenv("GENICAM_GENTL64_PATH", str(SIMULATOR.parent))
    assert "SN_InterfaceA_1" in veneer("cameras").out
    for _ in range(2):
        assert (
            "focus"
            in veneer("grab", "--cti", SIMULATOR, "--serial", "SN_InterfaceA_0", "--count", 2, "--out", tmp_path).out
        )
    assert [cv2.imread(str(file), cv2.IMREAD_UNCHANGED).shape for file in tmp_path.iterdir()] == [(2048, 2048, 3)] * 4
    assert "no camera X" in veneer("grab", "--serial", "X", "--out", tmp_path, status=2).err
    assert "nowhere.cti" in veneer("cameras", "--cti", "nowhere.cti", status=2).err
