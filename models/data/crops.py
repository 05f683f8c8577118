"""Random crops for the scan, most of them near a defect."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from models.data.augment import random_pose, relight
from models.data.dataset import Dataset, crop
from models.data.species import SpeciesMixer
from models.detection.tone import relative

_SIZE_PX = (96, 128)  # longer along the grain, like the scan's context
_NEAR_DEFECT = 0.55
_MIXED = 0.25  # of the crops, with another species


def balanced(kinds: Sequence[Hashable], power: float) -> NDArray[np.float64]:
    """Chances that favour rare kinds: all items alike at power 0, all kinds alike at 1."""
    counts = Counter(kinds)
    weights = np.array([counts[kind] ** -power for kind in kinds])
    return np.asarray(weights / weights.sum())


class Crops:
    def __init__(self, data: Dataset, rng: np.random.Generator) -> None:
        self._samples, self._rng = data.samples, rng
        self._mixer = SpeciesMixer(data, _MIXED, rng)
        self._labels = [(sample, label) for sample in data.samples for label in sample.labels]
        self._label_chances = balanced([label.kind for _, label in self._labels], 0.35)
        areas = np.array([sample.area_px for sample in data.samples])
        self._sample_chances = areas / areas.sum()

    def batch(self, count: int, device: torch.device) -> tuple[Tensor, Tensor]:
        """Relative colour (N, 3, H, W) and class indices (N, H, W)."""
        rng, half, near = self._rng, np.array(_SIZE_PX) / 2, round(count * _NEAR_DEFECT)
        places = []
        for index in rng.choice(len(self._labels), near, p=self._label_chances):
            sample, label = self._labels[index]
            box = label.region.box
            places.append((sample, rng.uniform(box[:2], box[2:]) + rng.uniform(-0.8, 0.8, 2) * half))
        for index in rng.choice(len(self._samples), count - near, p=self._sample_chances):
            sample = self._samples[index]
            places.append((sample, rng.uniform(0, sample.shape[::-1])))

        pictures, masks = [], []
        for sample, centre in places:
            inside = np.clip(centre, half, np.array(sample.shape[::-1]) - half)
            picture, mask = crop(sample, random_pose(rng, inside, _SIZE_PX, zoom=1.3, turn_deg=4), _SIZE_PX)
            light = relative(torch.from_numpy(picture), torch.from_numpy(sample.colour)).numpy()
            if self._mixer.draws():
                light = self._mixer.mix(light, mask > 0, _SIZE_PX)
            pictures.append(relight(rng, light))
            masks.append(mask)
        return torch.from_numpy(np.stack(pictures)).to(device).permute(0, 3, 1, 2), torch.from_numpy(
            np.stack(masks)
        ).to(device)
