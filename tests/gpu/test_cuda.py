"""The torch path, which is the GPU's, against the CPU's usual one. Without a GPU it still runs, on the CPU."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from line_service.config.product import Product, ProductSettings
from line_service.domain.allocator import PlugAllocator
from line_service.inspection.cache import ModelCache
from line_service.inspection.stitching import Picture
from models.bundle import Bundle
from tests.helpers import scene

CUDA = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))


@pytest.mark.parametrize("device", ["cpu", CUDA])
def test_plans_and_templates_agree(inspector, device):
    _, blobs = Product.build("test", ProductSettings(), inspector.product.calibration)
    no_graphs = ModelCache(lambda key: replace(Bundle.unpack(blobs[key]), graphs={}).pack(), torch.device(device))
    usual, other = inspector, replace(inspector, models=no_graphs)
    picture = Picture(scene(2, 2048, flaws_per_sheet=12).picture)
    wanted, found = (each.plan(picture, whole=True) for each in (usual, other))
    first, second = (
        sorted(record.defects, key=lambda defect: round(min(defect.outline_mm)[0] / 5)) for record in (wanted, found)
    )
    assert wanted.patches and [d.kind for d in first] == [d.kind for d in second]
    assert [d.confidence for d in first] == pytest.approx([d.confidence for d in second], abs=0.02)
    assert np.array([p.centre_mm for p in wanted.patches]) == pytest.approx(
        np.array([p.centre_mm for p in found.patches]), abs=0.7
    )
    ours, theirs = (each.fit(wanted, picture, PlugAllocator([])).templates for each in (usual, other))
    assert all(np.abs(ours[key].picture.astype(int) - theirs[key].picture)[ours[key].plug].mean() < 1 for key in ours)
