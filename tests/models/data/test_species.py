"""Clear scans of other species: as grain under defects, and as decoys."""

import numpy as np
import pytest

from models.data.dataset import Dataset, Sample
from models.data.species import SpeciesMixer
from models.data.views import decoys
from models.detection.candidates import Candidate
from models.detection.region import Box


def striped(name, side_px, labelled=False):
    grey = 150 + 40 * np.sin(np.arange(side_px) / 3)
    picture = np.broadcast_to(grey[:, None], (side_px, side_px, 3)).astype(np.uint8, order="C")
    mask = np.zeros((side_px, side_px), np.uint8)
    if labelled:
        mask[10:20, 10:20] = 1
    return Sample.of(name, picture, mask)


CLASSES = ["background", "knot"]
OTHERS = [striped("small", 200), striped("labelled", 600, labelled=True)]
WITH_SCAN = Dataset(CLASSES, [*OTHERS, striped("clear", 600)])
WITHOUT_SCAN = Dataset(CLASSES, OTHERS)


@pytest.mark.parametrize("seed", range(5))
def test_a_mixed_sample_keeps_its_defect_dark_and_takes_on_the_other_grain(seed):
    defect = np.pad(np.ones((16, 16), bool), 24)
    plain = np.zeros((64, 64, 3), np.float32)
    plain[defect] = -0.7
    mixed = SpeciesMixer(WITH_SCAN, 1, np.random.default_rng(seed)).mix(plain, defect, (64, 64))

    assert mixed[defect].max() < -0.5
    wood = mixed[:12, :, 0]
    assert wood.std(axis=1).min() > 0.1  # the stripes are there
    assert wood.std(axis=0).max() < 0.01  # and still run down


def test_a_share_is_mixed_but_none_without_a_clear_scan():
    mixer = SpeciesMixer(WITH_SCAN, 0.25, np.random.default_rng(0))
    assert np.mean([mixer.draws() for _ in range(1000)]) == pytest.approx(0.25, abs=0.05)
    assert not SpeciesMixer(WITHOUT_SCAN, 1, np.random.default_rng(0)).draws()


def test_decoys_are_the_candidates_on_clear_scans_at_several_scales():
    def propose(sample):
        height, width = sample.shape
        return [Candidate(Box(0, 0, width, height), 1, 0.9)]

    found = decoys(WITH_SCAN, propose)
    assert {(each.sample.name, each.kind, each.family) for each in found} == {("clear", 0, 1)}
    widths = [each.box.width for each in found]
    assert min(widths) < 300 and max(widths) > 600
    assert widths == [each.sample.picture.shape[1] for each in found]
    assert decoys(WITHOUT_SCAN, propose) == []
