"""What is wrong with a data set, beyond files that cannot be read."""

from collections import Counter

import cv2
import numpy as np

from models.data.dataset import Dataset, Sample

_HASH_SIDE_PX = 32
_HASH_FREQUENCIES = slice(1, 13)
_HASH_WAVES = 16


def label_counts(data: Dataset) -> dict[str, int]:
    """By class, without the background."""
    counts = Counter(label.kind for sample in data.samples for label in sample.labels)
    return {name: counts[kind] for kind, name in enumerate(data.classes) if kind}


def audit(data: Dataset) -> list[str]:
    """Every fault and doubt, with empty classes and leaks between the splits."""
    found = [f"the class {name} has no labels" for name, count in label_counts(data).items() if not count]
    pictures: dict[bytes, Sample] = {}
    sheets: dict[str, Sample] = {}
    for sample in data.samples:
        twin = pictures.setdefault(_perceptual_hash(sample), sample)
        sibling = sheets.setdefault(sample.sheet, sample)
        if twin.split != sample.split:
            found.append(f"{sample.name} in {sample.split} is a duplicate of {twin.name} in {twin.split}")
        elif sibling.split != sample.split and sibling.name != sample.name:
            found.append(f"{sample.name} in {sample.split} is of the same sheet as {sibling.name} in {sibling.split}")
    return data.faults + data.doubts + found


def _perceptual_hash(sample: Sample) -> bytes:
    """The signs of the strongest coarse waves, which outlast saving again at another size or quality."""
    grey = cv2.cvtColor(sample.picture, cv2.COLOR_RGB2GRAY).astype(np.float32)
    small = cv2.resize(grey, (_HASH_SIDE_PX, _HASH_SIDE_PX), interpolation=cv2.INTER_AREA)
    waves = cv2.dct(small)[_HASH_FREQUENCIES, _HASH_FREQUENCIES].ravel()
    sizes = np.abs(waves)
    strong = sizes >= np.sort(sizes)[-_HASH_WAVES]
    return np.where(strong, np.sign(waves), 0).astype(np.int8).tobytes()
