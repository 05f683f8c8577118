import os
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from camera.calibration.model import Calibration
from line_service.cli import main
from line_service.config.product import Product, ProductSettings
from line_service.inspection.cache import ModelCache
from line_service.inspection.inspector import Inspector
from tests.helpers import Result, TestCamera, require

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_environment():
    before = dict(os.environ)
    yield
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture
def veneer(capsys, monkeypatch):
    """Runs the command in this process, which saves importing torch each time."""

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["veneer", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        result = Result(*capsys.readouterr())
        assert (ended.value.code or 0) == status, result
        return result

    return run


@pytest.fixture(scope="session")
def inspector():
    """Of a patch-all product."""
    product, blobs = Product.build("test", ProductSettings(recipe="patch-all"), Calibration(mm_per_px=0.686))
    return Inspector(product, ModelCache(blobs.__getitem__, torch.device("cpu")))


@pytest.fixture(scope="session")
def producer(tmp_path_factory):
    return TestCamera.build(tmp_path_factory.mktemp("producer"))


@pytest.fixture
def camera(producer, tmp_path, monkeypatch):
    (folder := tmp_path / "camera").mkdir()
    monkeypatch.setenv("TEST_CAMERA", str(folder))
    return TestCamera(producer, folder)


@pytest.fixture(scope="session")
def real_wood():
    folder = Path(__file__).parents[2] / "shared" / "data"
    require(folder.is_dir(), "the real wood data")
    return folder
