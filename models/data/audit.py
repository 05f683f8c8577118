"""What is wrong with a data set, beyond files that cannot be read."""

from collections import Counter

import cv2
import numpy as np

from models.data.dataset import Dataset, Sample


def label_counts(data: Dataset) -> dict[str, int]:
    counts = Counter(label.kind for sample in data.samples for label in sample.labels)
    return {name: counts[kind] for kind, name in enumerate(data.classes) if kind}


def audit(data: Dataset) -> list[str]:
    found = [f"the class {name} has no labels" for name, count in label_counts(data).items() if not count]
    pictures: dict[bytes, Sample] = {}
    sheets: dict[str, Sample] = {}
    for sample in data.samples:
        twin, sibling = pictures.setdefault(_likeness(sample), sample), sheets.setdefault(sample.sheet, sample)
        if twin.split != sample.split:
            found.append(f"{sample.name} in {sample.split} is a duplicate of {twin.name} in {twin.split}")
        elif sibling.split != sample.split and sibling.name != sample.name:
            found.append(f"{sample.name} in {sample.split} is of the same sheet as {sibling.name} in {sibling.split}")
    return data.faults + data.doubts + found


def _likeness(sample: Sample) -> bytes:
    """The signs of the strongest coarse waves, which outlast saving again at another size or quality."""
    small = cv2.resize(
        cv2.cvtColor(sample.picture, cv2.COLOR_RGB2GRAY).astype(np.float32), (32, 32), interpolation=cv2.INTER_AREA
    )
    waves = cv2.dct(small)[1:13, 1:13].ravel()
    return (np.sign(waves) * (np.abs(waves) >= np.sort(np.abs(waves))[-16])).astype(np.int8).tobytes()
