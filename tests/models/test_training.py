import json
import os
import subprocess
import sys

import pytest

from camera.simulator.dataset import write_sample
from models.bundle import Bundle
from tests.helpers import VENEER, free_port, scene, wait_for


@pytest.fixture(scope="module")
def sheets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sheets")
    for index in range(8):
        write_sample(scene(index, 448, flaws_per_sheet=3), folder, f"sheet{index}")
    return folder


def test_fine_tuning_takes_a_new_class_through_to_a_recipe_and_a_report(veneer, sheets, tmp_path):
    bundle, renamed = tmp_path / "bundle", ("--rename", "resin=Bark pocket")
    veneer("train", "detector", "--data", sheets, "--out", bundle, "--minutes", 0.04, *renamed)
    manifest = Bundle.open(bundle, "detector").manifest
    assert manifest.settings["classes"][-1] == "bark_pocket" and manifest.history[-1]["data"]["pictures"] == 7
    assert list((tmp_path / "bundle.training" / "curves").rglob("events.*"))

    scores = veneer(
        "evaluate", "--data", sheets, "--detector", bundle, "--out", tmp_path / "r.html", "--json", *renamed
    ).json
    assert scores["recall_serious"] > 0.8 and "bark_pocket" in (tmp_path / "r.html").read_text()
    inspect = (
        "inspect",
        sheets / "images",
        "--mm-per-px",
        0.686,
        "--out",
        tmp_path / "out",
        "--detector",
        bundle,
        "--json",
    )
    assert "no rule for the kind 'bark_pocket'" in veneer(*inspect, status=2).err
    (tmp_path / "r.toml").write_text(
        veneer("example", "recipes/patch-all").out.replace('"resin"', '"resin", "bark_pocket"')
    )
    assert veneer(*inspect, "--recipe", tmp_path / "r.toml").json["sheets"] == 8


def test_training_resumes_after_being_killed(sheets, tmp_path):
    arguments = [
        "train",
        "inpainter",
        "--model",
        "residual",
        "--data",
        sheets,
        "--out",
        tmp_path / "b",
        "--minutes",
        "0.15",
    ]
    often = "import models.training.run as r, line_service.cli as c; r._CHECKPOINT_EVERY_S = 3; c.main()"
    first = subprocess.Popen([sys.executable, "-c", often, *arguments])
    wait_for(lambda: list(tmp_path.rglob("inpainter.safetensors")))
    first.kill()
    first.wait()
    said = subprocess.run([*VENEER, *arguments], capture_output=True, text=True, check=True).stderr
    assert "resumed at step" in said and Bundle.open(tmp_path / "b", "inpainter").manifest.history[-1]["samples"] > 0
    assert not list(tmp_path.rglob("inpainter.safetensors"))


def test_two_processes_train_one_inpainter_from_a_plain_folder(sheets, tmp_path):
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={free_port()}",
    ]
    train = [
        "-m",
        "line_service",
        "train",
        "inpainter",
        "--model",
        "gl",
        "--data",
        sheets / "images",
        "--out",
        tmp_path / "b",
        "--minutes",
        "0.05",
    ]
    said = subprocess.run(
        [*launch, *train], env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}, capture_output=True, text=True, timeout=200
    )
    assert said.returncode == 0, said.stderr
    (entry,) = Bundle.open(tmp_path / "b", "inpainter").manifest.history
    assert entry["samples"] == 2 * 16 * int(said.stderr.split("step ")[-1].split()[0])
    assert next(iter(entry["data"].values()))["labels"] > 5  # by the detector


def test_compare_judges_the_claims(veneer, sheets, tmp_path):
    models = [f"--model={name}" for name in ("dual-shift", "shift-net", "diffusion")]
    write_sample(scene(flaws_per_sheet=0), tmp_path / "test", "clear")
    veneer(
        "compare",
        "--data",
        sheets,
        "--test",
        tmp_path / "test",
        "--out",
        tmp_path / "out",
        "--minutes",
        0.01,
        "--tiles",
        1,
        *models,
    )
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    assert results["All holes"]["dual-shift"]["hole_psnr"] > results["All holes"]["diffusion"]["hole_psnr"]
    assert results["The papers' claims"]["dual-shift above shift-net in psnr"]["verdict"] != "held"


def test_a_folder_that_is_no_bundle_is_never_replaced(veneer, sheets):
    assert "something other than" in veneer("train", "detector", "--data", sheets, "--out", sheets, status=2).err
