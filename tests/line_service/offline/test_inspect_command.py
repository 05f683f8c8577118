import json

import cv2
import numpy as np
import pytest
from PIL import Image

from camera.simulator.scene import Setup, empty_belt, render
from tests.helpers import scene


def test_pictures_as_people_save_them(veneer, tmp_path):
    picture, folder, (exif := Image.Exif())[274] = scene(3, flaws_per_sheet=12).picture, tmp_path / "шпон 単板", 6
    (folder / "more").mkdir(parents=True)
    Image.fromarray(picture).save(folder / "clean.png")
    Image.fromarray(picture).save(folder / "more" / "clean.BMP")
    Image.fromarray(picture).convert("RGBA").save(folder / "with alpha.PNG")
    Image.fromarray(np.rot90(picture)).save(folder / "turned.png", exif=exif)
    Image.fromarray(np.rot90(picture)).save(folder / "turned too.tif", exif=exif)
    (folder / "deep.TIFF").write_bytes(cv2.imencode(".tiff", picture[..., ::-1].astype(np.uint16) * 257)[1])
    (folder / "broken.jpg").write_bytes(b"\xff\xd8 not really")
    Image.new("1", (9000, 9000)).save(folder / "huge.png")
    result = veneer(
        "inspect",
        folder,
        folder / "more",
        "--mm-per-px",
        0.686,
        "--out",
        tmp_path / "out",
        "--json",
        "--recipe",
        "patch-all",
        status=1,
    )
    assert "broken.jpg is not a readable" in result.err and "huge.png has more than 64 million" in result.err
    records = [json.loads(file.read_text("utf-8")) for file in (tmp_path / "out").glob("*.json")]
    assert result.json["sheets"] == len(records) == 6 and all(
        record["defects"] == records[0]["defects"] for record in records
    )
    templates = [patch["template"] for record in records for patch in record["patches"]]
    assert (
        templates
        and len(set(templates)) == len(templates)
        and all((tmp_path / "out" / name).exists() for name in templates)
    )


def save(path, picture):
    cv2.imwrite(str(path), picture[..., ::-1] if picture.ndim == 3 else picture)
    return path


def records_in(folder):
    return {file.stem: json.loads(file.read_text()) for file in folder.glob("*.json")}


def test_what_makes_no_sense_is_held_or_refused_and_the_batch_goes_on(veneer, tmp_path):
    picture, folder = scene(3).picture, tmp_path / "in"
    folder.mkdir()
    mosaic = picture[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = picture[::2, ::2, 0], picture[1::2, 1::2, 2]
    save(folder / "a sliver.png", cv2.resize(picture, (2048, 2)))
    save(folder / "mosaic.png", mosaic)
    save(folder / "twelve bits.png", picture.astype(np.uint16) * 16)
    save(folder / "usual.png", picture)
    said = veneer("inspect", folder, "--mm-per-px", 0.686, "--no-templates", "--out", tmp_path / "out").out
    records = records_in(tmp_path / "out")
    assert (records["a sliver"]["reason"], records["mosaic"]["reason"]) == ("no_sheet", "mosaic")
    assert records["twelve bits"]["size_mm"] == records["usual"]["size_mm"]
    assert records["twelve bits"]["grade_after"] == records["usual"]["grade_after"]
    assert said.count("406 x  406 mm") == 2

    veneer("inspect", folder / "usual.png", "--mm-per-px", 0.0686, "--out", tmp_path / "tiny")
    assert records_in(tmp_path / "tiny")["usual"]["reason"] == "wrong_scale"


def test_a_belt_taught_to_a_config_is_the_belt_given_as_a_picture(veneer, tmp_path):
    setup = Setup.filling(640, belt=(150, 150, 150), flaws_per_sheet=8)
    sheet = save(tmp_path / "sheet.png", render(setup, 1, 1).picture)
    belt = save(tmp_path / "belt.png", empty_belt(setup).astype(np.uint8))
    (config := tmp_path / "line.toml").write_text('travel_s = 8\ncamera = { source = "simulator", mm_per_px = 0.686 }')
    veneer("calibrate", "belt", belt, "--config", config, "--out", tmp_path / "taught.json")
    config.write_text('travel_s = 8\ncamera = { source = "simulator", calibration = "taught.json" }')

    veneer("inspect", sheet, "--config", config, "--out", tmp_path / "by config")
    veneer("inspect", sheet, "--belt", belt, "--mm-per-px", 0.686, "--out", tmp_path / "by picture")
    by_config, by_picture = (records_in(tmp_path / name)["sheet"] for name in ("by config", "by picture"))
    assert by_config["defects"] and by_config["defects"] == by_picture["defects"]
    assert "a sheet" in veneer("calibrate", "belt", sheet, "--config", config, "--out", tmp_path / "x", status=2).err


@pytest.mark.parametrize("side_px", [200, 640, 3000])
def test_a_marked_picture_has_room_for_words_and_a_caption(veneer, tmp_path, side_px):
    picture = cv2.resize(scene(3).picture, (side_px, side_px), interpolation=cv2.INTER_AREA)
    veneer(
        "inspect", save(tmp_path / "s.png", picture), "--mm-per-px", 0.686 * 640 / side_px, "--out", tmp_path / "out"
    )
    marked = cv2.imread(str(next((tmp_path / "out").glob("*.jpg"))))
    caption = marked[marked.shape[1] :]
    assert marked.shape[1] == max(900, side_px) and len(caption) > 0.08 * marked.shape[1]
    assert np.median(caption) > 250 and 0.02 < (caption.min(2) < 128).mean() < 0.3
