import time

import pytest
import torch

from camera.calibration.model import Calibration
from camera.formats import Layout
from line_service.config.product import Product, ProductSettings
from line_service.domain.record import Identity
from line_service.inspection.cache import ModelCache
from line_service.transport.messages import Capture, Lease
from line_service.worker.sheet import SheetServer
from tests.helpers import scene


def out_of_memory(*_, **__):
    raise torch.OutOfMemoryError


@pytest.mark.parametrize("fault", [None, "loading", "running"])
def test_a_shadow_that_fails_costs_no_template(fault, monkeypatch):
    product, blobs = Product.build("test", ProductSettings(recipe="patch-all"), Calibration(mm_per_px=0.686))
    blobs["candidate"] = b"damaged" if fault == "loading" else blobs[product.detector]
    models = ModelCache(blobs.__getitem__, torch.device("cpu"))
    server = SheetServer(product.model_copy(update={"shadow": "candidate"}), models)
    if fault == "running":
        monkeypatch.setattr(models.detector("candidate"), "detect", out_of_memory)

    layout = Layout(pixel_format="RGB8", width=640, height=640)
    identity = Identity(run="r", position_mm=0)
    capture = Capture(session="s", sequence=1, at_s=0, identity=identity, layouts=[layout], tops_px=[0])
    lease = Lease(id="l", capture=capture, product="p", time_left_s=600, templates=True)
    _, (fitted, _) = server.answers(lease, [memoryview(scene().picture.tobytes())], time.monotonic())
    assert "template-1.png" in fitted.files and (fitted.shadow is None) == bool(fault)
