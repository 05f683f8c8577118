"""Labelled pictures, seen as the line would see them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from line_service.inspection.detector_input import picture_input
from models.data.dataset import BACKGROUND, Dataset, load


@dataclass(frozen=True)
class LabelledFolders:
    """Data sets as a command names them: with their scale, and the classes to rename."""

    folders: Sequence[Path]
    mm_per_px: float
    renames: Mapping[str, str]

    def load(self, detector_mm_per_px: float, classes: Sequence[str] = (BACKGROUND,)) -> Dataset:
        """`classes` are those that the detector already has."""
        prepare = partial(picture_input, mm_per_px=self.mm_per_px, detector_mm_per_px=detector_mm_per_px)
        return load(self.folders, classes, self.renames, prepare)
