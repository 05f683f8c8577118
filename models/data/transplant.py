"""Lays real defects on wood that has none. Otherwise a detector learns that such a species is always clear."""

import cv2
import numpy as np
from numpy.typing import NDArray

from models.data.dataset import Dataset, Label, Sample
from models.data.species import clear_scans
from models.detection.region import Box, frame_of
from models.detection.tone import reference_colour

_SIDE_PX, _HALO_PX, _PER_TILE = 256, 10, 6
_SHARE = 0.25  # of the real labels' number
_FAINTEST = 0.62  # of the wood's brightness; a fainter mark would be lost in a strong grain


def with_transplants(data: Dataset, rng: np.random.Generator) -> Dataset:
    """Adds tiles cut from the large pictures that have no labels."""
    hosts = clear_scans(data)
    donors = [(sample, label) for sample in data.samples if hosts for label in sample.labels if _fit(sample, label)]
    tiles = []
    for number in range(min(round(_SHARE * sum(len(s.labels) for s in data.samples) / _PER_TILE), len(donors))):
        host, side = hosts[number % len(hosts)], round(_SIDE_PX * rng.uniform(0.8, 2))
        top, left = rng.integers(np.subtract(host.shape, side - 1))
        wood = cv2.resize(
            host.picture[top : top + side, left : left + side], (_SIDE_PX,) * 2, interpolation=cv2.INTER_AREA
        )
        picture, mask, colour = wood.astype(np.float32), np.zeros(wood.shape[:2], np.uint8), reference_colour(wood)
        for index in rng.integers(len(donors), size=_PER_TILE):
            donor, label = donors[index]
            _lay(picture, mask, colour, donor, label, rng)
        tiles.append(Sample.of(f"{host.name} with transplants", picture.clip(0, 255).astype(np.uint8), mask))
    return Dataset(data.classes, data.samples + tiles)


def _fit(sample: Sample, label: Label) -> bool:
    """Whole, plain to see, and clear of the belt and of other defects."""
    box = label.region.box.grown(_HALO_PX)
    if box.meet(frame_of(sample.picture)) != box or max(box.width, box.height) > _SIDE_PX // 2:
        return False
    light, own = sample.picture[box.slices][..., 1] / sample.colour[1], label.region.seen_in(box)
    alone = not any(other is not label and not other.region.box.meet(box).empty for other in sample.labels)
    return bool(alone and light[~own].min() > 0.35 and (light[own] < _FAINTEST).mean() > 0.15)


def _lay(
    picture: NDArray[np.float32],
    mask: NDArray[np.uint8],
    colour: NDArray[np.float32],
    donor: Sample,
    label: Label,
    rng: np.random.Generator,
) -> None:
    box = label.region.box.grown(_HALO_PX)
    left, top = rng.integers([_SIDE_PX - box.width, _SIDE_PX - box.height]).tolist()
    place, own = Box(left, top, left + box.width, top + box.height).slices, label.region.seen_in(box)
    if mask[place].any():
        return
    spread = np.ones((2 * rng.integers(5) + 1,) * 2, np.uint8)
    share = cv2.GaussianBlur(cv2.dilate(own.astype(np.float32), spread), (0, 0), rng.uniform(0.6, 2.2))[..., None]
    under = colour + rng.choice([0, 0.5, 1]) * (picture[place] - colour)  # how much of the host's grain shows through
    hue = (donor.colour / colour / (donor.colour / colour).mean()) ** rng.uniform(0, 0.6)
    picture[place] += share * (donor.picture[box.slices] / donor.colour * hue * under - picture[place])
    mask[place][own] = label.kind
