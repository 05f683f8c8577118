import json

import cv2
import numpy as np
from PIL import Image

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
