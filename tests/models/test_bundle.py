import json

import pytest
import torch

from configs import UserError
from models.bundle import Bundle
from models.detection.detector import Detector

SHIPPED = Bundle.open("detector", "detector")


def manifest_with(**settings):
    manifest = SHIPPED.manifest.model_dump()
    manifest["settings"] |= settings
    return json.dumps(manifest).encode()


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("manifest.json", b"{", "Invalid JSON"),
        ("manifest.json", b'{"kind": "detector"}', "settings: Field required"),
        ("manifest.json", "{}".encode("utf-16"), "not UTF-8"),
        ("manifest.json", manifest_with(families=[0]), "10 classes, but 1 families"),
        ("manifest.json", manifest_with(calibration={"weights": [1]}), "calibration.weights"),
        ("manifest.json", b'{"kind": "detector", "settings": {}}', "classes: Field required"),
        ("weights.safetensors", SHIPPED.weights[:99], "damaged"),
    ],
    ids=range(7),
)
def test_a_damaged_bundle_is_named(tmp_path, file, content, cause):
    SHIPPED.save(tmp_path / "mine")
    (tmp_path / "mine" / file).write_bytes(content)
    part = file.partition(".")[0]
    with pytest.raises(UserError, match=f"{part}.*mine.*{cause}"):
        Detector.load(Bundle.open(tmp_path / "mine", "detector"), torch.device("cpu"))
