import pytest

from camera.sources.nodes import GenicamSettings, configure
from configs import UserError
from tests.camera.node_maps import choice, integer, negation, node_map, real, switch


def test_an_older_gige_camera_has_other_names_for_exposure_and_gain():
    nodes = node_map(real("ExposureTimeAbs", 5000), integer("GainRaw", 200, least=36))
    configure(nodes, GenicamSettings(exposure_us=150, gain_db=0))
    assert (nodes.ExposureTimeAbs.value, nodes.GainRaw.value) == (150, 36)
    with pytest.raises(UserError, match=r"no gain in dB.*GainRaw"):
        configure(nodes, GenicamSettings(gain_db=6))


def test_a_triggers_source_is_set_while_it_is_off():
    nodes = node_map(
        choice("TriggerMode", "Off", "On", chosen=1),
        choice("TriggerSource", "Software", "Line0", locked_by="TriggerModeValue"),
    )
    configure(nodes, GenicamSettings(trigger="Line0"))
    assert (nodes.TriggerMode.value, nodes.TriggerSource.value) == ("On", "Line0")


def test_a_mirrored_camera_whose_bayer_order_changes_connects_a_second_time():
    formats = choice(
        "PixelFormat", "BayerRG8", "BayerGR8", offered_by={"BayerRG8": "Plain", "BayerGR8": "ReverseXValue"}
    )
    nodes = node_map(formats, switch("ReverseX"), negation("Plain", of="ReverseXValue"))
    for _ in range(2):
        configure(nodes, GenicamSettings(pixel_format="BayerRG8", nodes=[("ReverseX", True)]))
    assert nodes.ReverseX.value


def test_white_balance_stands_still_and_the_cameras_own_mirroring_stays():
    nodes = node_map(choice("BalanceWhiteAuto", "Off", "Continuous", chosen=1), switch("ReverseX", on=True))
    configure(nodes, GenicamSettings())
    assert (nodes.BalanceWhiteAuto.value, nodes.ReverseX.value) == ("Off", True)


def test_an_encoders_chunk_is_switched_on():
    nodes = node_map(switch("ChunkModeActive"), choice("ChunkSelector", "Image", "EncoderValue"), switch("ChunkEnable"))
    configure(nodes, GenicamSettings(encoder_node="ChunkEncoderValue"))
    assert (nodes.ChunkModeActive.value, nodes.ChunkSelector.value) == (True, "EncoderValue")
    assert nodes.ChunkEnable.value
