from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from camera.simulator.dataset import write_sample
from line_service.retraining import adapt
from models.bundle import Bundle
from models.data.dataset import Dataset
from models.detection.detector import Detector
from models.detection.network import DetectorNet
from models.evaluation.detection import summary
from models.weights_io import dump_weights
from tests.helpers import scene, stored, wait_for

SHIPPED = Bundle.open("detector", "detector")


def with_settings(**changes):
    return replace(
        SHIPPED, manifest=SHIPPED.manifest.model_copy(update={"settings": SHIPPED.manifest.settings | changes})
    )


def retrained_but_not_exported():
    network, _ = DetectorNet.load(SHIPPED)
    network.classifier.kind.bias.data[2] += 5
    return replace(SHIPPED, weights=dump_weights(network))


@pytest.fixture(scope="module")
def test_set(tmp_path_factory):
    folder = tmp_path_factory.mktemp("test")
    for index in range(4):
        write_sample(scene(index, flaws_per_sheet=8), folder, f"s{index}")
    return folder


@pytest.mark.parametrize(
    ("bundle", "message"),
    [
        (lambda: with_settings(scan_threshold=0.9999), "is worse than the running"),
        (lambda: replace(SHIPPED, weights=SHIPPED.weights[:-99]), "damaged"),
        (lambda: replace(SHIPPED, graphs=SHIPPED.graphs | {"look": b"rubbish"}), "damaged"),
        (lambda: with_settings(mm_per_px=0.2), "needs 0.2 mm/px"),
        (
            lambda: with_settings(classes=[*SHIPPED.manifest.settings["classes"][:-1], "worm"]),
            "no rule for the kind 'worm'",
        ),
        (lambda: Bundle.open("llnet", "inpainter"), "not detector"),
        (retrained_but_not_exported, "fast runtime disagrees"),
    ],
)
def test_promotion_refuses(veneer, test_set, tmp_path, bundle, message):
    bundle().save(tmp_path / "b")
    (tmp_path / "line.toml").write_text('camera.source = "simulator"')
    assert (
        message
        in veneer(
            "models", "promote", tmp_path / "b", "--config", tmp_path / "line.toml", "--data", test_set, status=2
        ).err
    )


def test_shadow_promote_and_roll_back_lose_no_sheet(line, veneer, test_set, tmp_path):
    config, first = ("--config", line.config), stored(line.data)[0].made_with["detector"]
    with_settings(scan_threshold=0.9999).save(tmp_path / "blind")
    with_settings(scan_threshold=0.44).save(tmp_path / "better")
    table = veneer("models", "compare", tmp_path / "blind", *config, "--data", test_set, "--json").json
    assert table["candidate"]["f1"] < table["running"]["f1"] and table["candidate"]["sheets"] >= 3

    veneer("models", "shadow", tmp_path / "blind", *config)
    wait_for(lambda: any(record.shadow and record.shadow.punches < len(record.patches) for record in stored(line.data)))
    assert "graded otherwise" in veneer("models", "status", *config).out
    promoted = veneer("models", "promote", tmp_path / "better", *config, "--data", test_set).out.split()[-1]
    wait_for(lambda: stored(line.data)[-1].made_with["detector"] == promoted != first)
    veneer("models", "rollback", *config)
    wait_for(lambda: stored(line.data)[-1].made_with["detector"] == first)
    assert "not_inspected" not in {record.outcome for record in stored(line.data)}
    assert "already uses" in veneer("models", "rollback", *config, status=2).err


def flecked(index):
    """A species whose good wood has dark flecks."""
    wood, rng = (
        scene(index, flaws_per_sheet=0, species=("spruce",)).picture[40:600, 40:600],
        np.random.default_rng(index),
    )
    flecks = np.zeros(wood.shape[:2], np.float32)
    for centre in rng.uniform(20, 540, (25, 2)):
        cv2.ellipse(flecks, (centre.tolist(), (3, rng.uniform(20, 40)), rng.normal(0, 2)), 1, -1)
    return (wood * (1 - cv2.GaussianBlur(flecks, (0, 0), 0.8)[..., None] * (0.4, 0.55, 0.6))).astype(np.uint8)


def test_adapting_stops_false_calls_on_other_sheets_and_keeps_the_defects(veneer, tmp_path, monkeypatch):
    monkeypatch.setattr(adapt, "_VARIED_M2", 3)
    cv2.imwrite(str(tmp_path / "good.png"), flecked(0)[..., ::-1])
    veneer("adapt", tmp_path / "good.png", "--mm-per-px", 0.686, "--out", tmp_path / "b")
    before, after = (
        Detector.load(Bundle.open(name, "detector"), torch.device("cpu")) for name in ("detector", tmp_path / "b")
    )
    calls = [sum(call.passes for index in (1, 2) for call in each.detect(flecked(index))) for each in (before, after)]
    assert calls[0] > 20 and calls[1] <= 0.1 * calls[0]
    planted = [
        adapt.planted_sample(flecked(index), after.settings.classes, 0.686, np.random.default_rng(index))
        for index in range(3, 8)
    ]
    assert (
        summary(
            Dataset(after.settings.classes, planted),
            [after.detect(each.picture, each.colour) for each in planted],
            0.686,
        )["recall_serious"]
        >= 0.95
    )
