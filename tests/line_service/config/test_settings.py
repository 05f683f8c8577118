import pytest

import configs
from camera.calibration.model import Calibration
from line_service.config.settings import load_settings


@pytest.mark.parametrize("name", configs.shipped("lines"))
def test_the_shipped_configs_are_valid(name):
    assert load_settings(name).travel_s > 0


def test_variables_override_the_file_and_paths_count_from_it(tmp_path, monkeypatch):
    (config := tmp_path / "line.toml").write_text(
        'workers = 3\n[camera]\nmm_per_px = 0.5\n[products.a]\nrecipe = "mine.toml"', "utf-8-sig"
    )
    monkeypatch.setenv("VENEER_CAMERA__SILENCE_S", "9")
    monkeypatch.setenv("VENEER_WORKERS", "4")
    settings = load_settings(config)
    assert (settings.workers, settings.camera.silence_s, settings.camera.mm_per_px) == (4, 9, 0.5)
    assert (settings.products["a"].recipe, settings.data_dir) == (str(tmp_path / "mine.toml"), tmp_path / "veneer-data")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[camera.genicam]\nexposure_ms = 1", "camera.genicam: unknown key 'exposure_ms': did you mean 'exposure_us'?"),
        ("travel_s = nan", "travel_s"),
        ('shifts.time_zone = "Mars/Olympus"', "shifts.time_zone"),
        ("cutters.a.punch = true", "needs camera.plc or an encoder"),
        ('cutters.a.punch = true\ncamera.plc = "id"', "sees one sheet several times"),
        ("", "is empty"),
        ("workers = 1", "a real camera needs camera.calibration"),
        ('camera.mm_per_px = 1\nproducts.a.recipe = "en-635"', "did you mean 'en-635-2'"),
    ],
)
def test_a_bad_config_gets_one_line(veneer, tmp_path, text, message):
    (tmp_path / "line.toml").write_text(text)
    (said,) = veneer("run", "--config", tmp_path / "line.toml", status=2).err.splitlines()
    assert message in said


def test_check_tries_each_part(veneer, tmp_path, camera):
    text = f'camera = {{ mm_per_px = 0.686, genicam = {{ cti = ["{camera.producer}"], serial = "X" }} }}'
    (tmp_path / "line.toml").write_text(text)
    result = veneer("check", "--config", tmp_path / "line.toml", status=1)
    assert (
        "no camera X" in result.err
        and "no heartbeat" in result.err
        and "weights run on" in result.out
        and "GB free" in result.out
    )


def test_products_cannot_measure_from_another_side_than_the_cutter_was_calibrated_from(tmp_path):
    calibration = Calibration(mm_per_px=0.686, sheet_to_cutter=((1, 0, 25), (0, 1, 40)))
    (tmp_path / "c.json").write_text(calibration.model_dump_json())
    text = 'camera.calibration = "c.json"\nproducts.a.datum = "left"\nproducts.b.datum = "{}"'
    (config := tmp_path / "line.toml").write_text(text.format("left"))
    load_settings(config).check_products()
    config.write_text(text.format("right"))
    with pytest.raises(configs.UserError, match="same datum"):
        load_settings(config).check_products()
