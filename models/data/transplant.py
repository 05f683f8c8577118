"""Lays real defects on wood that has none. Otherwise a detector learns that such a species is always clear."""

import cv2
import numpy as np
from numpy.typing import NDArray

from models.data.dataset import Dataset, Label, Sample
from models.data.species import clear_scans
from models.detection.region import Box, frame_of
from models.detection.tone import reference_colour

_SIDE_PX = 256
_HALO_PX = 10  # of wood round a defect, which comes with it
_PER_TILE = 6
_SHARE = 0.25  # of the real labels' number
_FAINTEST = 0.62  # of the wood's brightness; a fainter mark would be lost in a strong grain
_LEAST_DARK_SHARE = 0.15  # of a defect's pixels, that are darker than that
_BELT = 0.35  # of the wood's brightness


def with_transplants(data: Dataset, rng: np.random.Generator) -> Dataset:
    """Adds tiles cut from the large pictures that have no labels."""
    hosts = clear_scans(data)
    if not hosts:
        return Dataset(data.classes, list(data.samples))
    labelled = [(sample, label) for sample in data.samples for label in sample.labels]
    donors = [(sample, label) for sample, label in labelled if _can_be_moved(sample, label)]
    count = min(round(_SHARE * len(labelled) / _PER_TILE), len(donors))
    tiles = [_tile(hosts[number % len(hosts)], donors, rng) for number in range(count)]
    return Dataset(data.classes, data.samples + tiles)


def _tile(host: Sample, donors: list[tuple[Sample, Label]], rng: np.random.Generator) -> Sample:
    side = round(_SIDE_PX * rng.uniform(0.8, 2))
    top, left = rng.integers(np.subtract(host.shape, side - 1))
    piece = host.picture[top : top + side, left : left + side]
    wood = cv2.resize(piece, (_SIDE_PX, _SIDE_PX), interpolation=cv2.INTER_AREA)
    colour = reference_colour(wood)
    picture = wood.astype(np.float32)
    mask = np.zeros(wood.shape[:2], np.uint8)
    for index in rng.integers(len(donors), size=_PER_TILE):
        donor, label = donors[index]
        _lay(picture, mask, colour, donor, label, rng)
    return Sample.of(f"{host.name} with transplants", picture.clip(0, 255).astype(np.uint8), mask)


def _can_be_moved(sample: Sample, label: Label) -> bool:
    """Whole, plain to see, and clear of the belt and of other defects."""
    box = label.region.box.grown(_HALO_PX)
    if box.meet(frame_of(sample.picture)) != box or max(box.width, box.height) > _SIDE_PX // 2:
        return False
    if not all(other is label or other.region.box.meet(box).empty for other in sample.labels):
        return False
    brightness = sample.picture[box.slices][..., 1] / sample.colour[1]  # in green
    defect = label.region.seen_in(box)
    clear_of_belt = brightness[~defect].min() > _BELT
    dark_share = (brightness[defect] < _FAINTEST).mean()
    return bool(clear_of_belt and dark_share > _LEAST_DARK_SHARE)


def _lay(
    picture: NDArray[np.float32],
    mask: NDArray[np.uint8],
    colour: NDArray[np.float32],
    donor: Sample,
    label: Label,
    rng: np.random.Generator,
) -> None:
    """Blends one defect into a random place of the picture and its mask, unless another lies there."""
    box = label.region.box.grown(_HALO_PX)
    left, top = rng.integers([_SIDE_PX - box.width, _SIDE_PX - box.height]).tolist()
    place = Box(left, top, left + box.width, top + box.height).slices
    if mask[place].any():
        return
    defect = label.region.seen_in(box)
    spread_px = 2 * rng.integers(5) + 1
    widened = cv2.dilate(defect.astype(np.float32), np.ones((spread_px, spread_px), np.uint8))
    opacity = cv2.GaussianBlur(widened, (0, 0), rng.uniform(0.6, 2.2))[..., None]

    grain_showing = rng.choice([0, 0.5, 1])  # how much of the host's shows through
    under = colour + grain_showing * (picture[place] - colour)
    colour_ratio = donor.colour / colour
    hue = (colour_ratio / colour_ratio.mean()) ** rng.uniform(0, 0.6)  # the defect keeps some of its own wood's
    transplant = donor.picture[box.slices] / donor.colour * hue * under
    picture[place] += opacity * (transplant - picture[place])
    mask[place][defect] = label.kind
