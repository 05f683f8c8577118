from dataclasses import replace

import numpy as np
import pytest

from line_service.domain.record import Record
from line_service.inspection.stitching import Picture


@pytest.fixture
def inspect(inspector):
    """A picture's record. Keywords replace parts of the product."""

    def run(picture, whole=True, repeats_px=(), **changes):
        changed = replace(inspector, product=inspector.product.model_copy(update=changes))
        verdict = changed.plan(Picture(np.ascontiguousarray(picture)), whole=whole, repeats_px=repeats_px)
        return Record.of(verdict, sheet_id="s")

    return run
