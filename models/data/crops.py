"""Random crops for the proposal network, most of them near a defect."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from models.data.augment import random_pose, relight
from models.data.dataset import Dataset, Sample, crop
from models.data.species import SpeciesMixer
from models.detection.tone import relative

_SIZE_PX = (96, 128)  # width and height: longer along the grain, like the network's context
_HALF_PX = np.array(_SIZE_PX) / 2
_NEAR_DEFECT = 0.55  # of the crops
_MIXED = 0.25  # of the crops, with another species


def balanced(kinds: Sequence[Hashable], power: float) -> NDArray[np.float64]:
    """Chances that favour rare kinds: all items alike at power 0, all kinds alike at 1."""
    counts = Counter(kinds)
    weights = np.array([counts[kind] ** -power for kind in kinds])
    return np.asarray(weights / weights.sum())


class Crops:
    """Draws augmented crops with their class masks. Rare kinds come more often than their share."""

    def __init__(self, data: Dataset, rng: np.random.Generator) -> None:
        self._samples = data.samples
        self._rng = rng
        self._mixer = SpeciesMixer(data, _MIXED, rng)
        self._labels = [(sample, label) for sample in data.samples for label in sample.labels]
        self._label_chances = balanced([label.kind for _, label in self._labels], power=0.35)
        areas = np.array([sample.area_px for sample in data.samples])
        self._sample_chances = areas / areas.sum()

    def batch(self, count: int, device: torch.device) -> tuple[Tensor, Tensor]:
        """Relative colour (N, 3, H, W) and class indices (N, H, W)."""
        near_defects = round(count * _NEAR_DEFECT)
        places = self._places_near_defects(near_defects) + self._places_anywhere(count - near_defects)
        drawn = [self._draw(sample, centre) for sample, centre in places]
        pictures = torch.from_numpy(np.stack([picture for picture, _ in drawn])).to(device)
        masks = torch.from_numpy(np.stack([mask for _, mask in drawn])).to(device)
        return pictures.permute(0, 3, 1, 2), masks

    def _places_near_defects(self, count: int) -> list[tuple[Sample, NDArray[np.float64]]]:
        places = []
        for index in self._rng.choice(len(self._labels), count, p=self._label_chances):
            sample, label = self._labels[index]
            box = label.region.box
            in_box = self._rng.uniform((box.left, box.top), (box.right, box.bottom))
            shift = self._rng.uniform(-0.8, 0.8, 2) * _HALF_PX
            places.append((sample, in_box + shift))
        return places

    def _places_anywhere(self, count: int) -> list[tuple[Sample, NDArray[np.float64]]]:
        places = []
        for index in self._rng.choice(len(self._samples), count, p=self._sample_chances):
            sample = self._samples[index]
            height, width = sample.shape
            places.append((sample, self._rng.uniform(0, (width, height))))
        return places

    def _draw(self, sample: Sample, centre: NDArray[np.float64]) -> tuple[NDArray[np.float32], NDArray[np.uint8]]:
        height, width = sample.shape
        inside = np.clip(centre, _HALF_PX, np.array([width, height]) - _HALF_PX)
        pose = random_pose(self._rng, inside, _SIZE_PX, zoom=1.3, turn_deg=4)
        picture, mask = crop(sample, pose, _SIZE_PX)
        light = relative(torch.from_numpy(picture), torch.from_numpy(sample.colour)).numpy()
        if self._mixer.draws():
            light = self._mixer.mix(light, mask > 0, _SIZE_PX)
        return relight(self._rng, light), mask
