import json
import os
import subprocess
import sys

import pytest
from safetensors.torch import load

import configs
from camera.simulator.dataset import write_sample
from models.bundle import Bundle
from tests.helpers import VENEER, free_port, scene, wait_for

# The command, with each process logging how many tiles its network is given to learn from.
COUNTING = """
import os
from pathlib import Path

from line_service.cli import main
from models.inpainting.global_local import GlobalLocal
import configs

forward = GlobalLocal.forward


def logged(self, start, known, colour):
    if self.training:
        with Path(__file__).with_name(f"batches-{os.getpid()}").open("a") as log:
            print(len(start), file=log)
    return forward(self, start, known, colour)


GlobalLocal.forward = logged
main()
"""


@pytest.fixture(scope="module")
def sheets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sheets")
    for index in range(8):
        write_sample(scene(index, 448, flaws_per_sheet=3), folder, f"sheet{index}")
    return folder


def stored_names(bundle):
    return set(bundle.graphs), set(bundle.manifest.settings), set(load(bundle.weights))


def test_fine_tuning_takes_a_new_class_through_to_a_recipe_and_a_report(veneer, sheets, tmp_path):
    bundle, renamed = tmp_path / "bundle", ("--rename", "resin=Bark pocket")
    veneer("train", "detector", "--data", sheets, "--out", bundle, "--minutes", 0.04, *renamed)
    manifest = Bundle.open(bundle, "detector").manifest
    assert manifest.settings["classes"][-1] == "bark_pocket" and manifest.history[-1]["data"]["pictures"] == 7
    assert list((tmp_path / "bundle.training" / "curves").rglob("events.*"))
    assert stored_names(Bundle.open(bundle, "detector")) == stored_names(Bundle.open("detector", "detector"))
    assert list(manifest.history[-1]["samples"]) == ["scan", "look"]
    rules = configs.locate("recipes", "patch-all").read_text().replace('"resin"', '"resin", "bark_pocket"')
    (tmp_path / "r.toml").write_text(rules)
    (line := tmp_path / "line.toml").write_text('camera.source = "simulator"\nproducts.a.recipe = "r.toml"')
    refused = veneer("models", "promote", bundle, "--config", line, "--data", sheets, status=2)
    assert "was trained on 7 of the test pictures" in refused.err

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
    (tmp_path / "counting.py").write_text(COUNTING)
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={free_port()}",
    ]
    train = [
        tmp_path / "counting.py",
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
    by_process = [sum(map(int, log.read_text().split())) for log in tmp_path.glob("batches-*")]
    assert len(by_process) == 2 and entry["samples"] == sum(by_process)
    assert next(iter(entry["data"].values()))["labels"] > 5  # by the detector


def test_compare_trains_scores_and_judges(veneer, sheets, tmp_path):
    models = [f"--model={name}" for name in ("dual-shift", "shift-net", "diffusion")]
    write_sample(scene(flaws_per_sheet=0), tmp_path / "test", "clear")
    folders = "--data", sheets, "--test", tmp_path / "test", "--out", tmp_path / "out"
    veneer("compare", *folders, "--minutes", 0.01, "--tiles", 1, *models)
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    scores = results["All holes"]
    assert scores["dual-shift"]["hole_psnr"] > scores["diffusion"]["hole_psnr"]

    claims = results["The papers' claims"]
    assert list(claims) == ["dual-shift above shift-net in psnr"]
    lead = scores["dual-shift"]["psnr"] / scores["shift-net"]["psnr"] - 1
    assert claims["dual-shift above shift-net in psnr"]["measured"] == f"{100 * lead:+.2f}%"


def test_a_folder_that_is_no_bundle_is_never_replaced(veneer, sheets):
    assert "something other than" in veneer("train", "detector", "--data", sheets, "--out", sheets, status=2).err
