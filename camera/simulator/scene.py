"""One simulated sheet lying on the belt under the camera."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from camera.geometry import apply_affine
from camera.simulator.flaws import Flaw, coverage, paint, scatter
from camera.simulator.grain import SPECIES, Colour, Swirl, clear_wood, noise

DARK_BELT = (17, 25, 26)
BACKLIGHT = (253, 253, 253)
_DUST = (200, 170, 120)
_PX_PER_SPECK = 12_000
_LEAST_COVERAGE = 0.25  # of a pixel, for it to be labelled


@dataclass(frozen=True)
class Setup:
    """What is fixed over a run. The defaults are a 2048 px camera over 1.4 m of belt."""

    frame_px: int = 2048
    mm_per_px: float = 0.686
    sheet_mm: tuple[float, float] = (1300, 1300)
    species: tuple[str, ...] = ("spruce", "pine", "birch")
    flaws_per_sheet: float = 9
    skew_deg: float = 1.5
    belt: Colour = DARK_BELT

    @classmethod
    def filling(cls, frame_px: int, mm_per_px: float = mm_per_px, **others: Any) -> "Setup":
        """With a sheet that takes up as much of the view as the default does."""
        side_mm = round(cls.sheet_mm[0] * frame_px * mm_per_px / (cls.frame_px * cls.mm_per_px))
        return cls(frame_px, mm_per_px, (side_mm, side_mm), **others)


@dataclass(frozen=True)
class Scene:
    """What the camera sees of one sheet, and the truth about it."""

    picture: NDArray[np.uint8]  # (H, W, 3) RGB
    mm_to_px: NDArray[np.float64]  # 3 × 3, from the sheet's frame to the picture
    flaws: list[Flaw]

    def outline_px(self, flaw: Flaw) -> NDArray[np.float64]:
        return np.asarray(apply_affine(self.mm_to_px, flaw.outline_mm), np.float64)

    def class_mask(self, classes: list[str]) -> NDArray[np.uint8]:
        """The truth as a picture whose values index `classes`."""
        mask = np.zeros(self.picture.shape[:2], np.uint8)
        for flaw in self.flaws:
            outline = self.outline_px(flaw)
            left, top = np.maximum(outline.min(0), 0).astype(int)
            right, bottom = outline.max(0).astype(int) + 2
            area = mask[top:bottom, left:right]
            covered = coverage(outline - (left, top), area.shape) > _LEAST_COVERAGE
            area[covered] = classes.index(flaw.kind)
        return mask


def render(setup: Setup, seed: int, index: int) -> Scene:
    """The same setup, seed and index always give the same sheet."""
    rng = np.random.default_rng([seed, index])
    species = SPECIES[str(rng.choice(setup.species))]
    # Logs differ: some sheets are nearly clear and others full of knots.
    knottiness = rng.gamma(3, 1 / 3)
    flaws = scatter(rng, rng.poisson(setup.flaws_per_sheet * knottiness), setup.sheet_mm)

    width, height = (round(side / setup.mm_per_px) for side in setup.sheet_mm)
    knots_px = [flaw.outline_mm / setup.mm_per_px for flaw in flaws if "knot" in flaw.kind]
    swirls = [Swirl(knot[:, 0].mean(), knot[:, 1].mean(), np.ptp(knot[:, 0]) / 2) for knot in knots_px]
    wood = clear_wood(rng, (height, width), species, swirls, setup.mm_per_px)
    solid = np.full((height, width), 255, np.uint8)
    for flaw in flaws:
        paint(rng, wood, solid, flaw, setup.mm_per_px)

    pose = _pose(rng, setup, width, height)
    frame = (setup.frame_px, setup.frame_px)
    seen = cv2.warpAffine(wood, pose[:2], frame, borderMode=cv2.BORDER_REPLICATE)
    share = cv2.warpAffine(solid, pose[:2], frame).astype(np.float32) / 255
    belt = np.roll(_belt(setup.frame_px, setup.belt), rng.integers(setup.frame_px), axis=0)
    picture = np.asarray(cv2.blendLinear(seen, belt, share, 1 - share), np.uint8)
    mm_to_wood = np.array([[1 / setup.mm_per_px, 0, -0.5], [0, 1 / setup.mm_per_px, -0.5], [0, 0, 1]])
    return Scene(picture, pose @ mm_to_wood, flaws)


def empty_belt(setup: Setup) -> NDArray[np.uint8]:
    """The view with no sheet in it."""
    return _belt(setup.frame_px, setup.belt).copy()


def _pose(rng: np.random.Generator, setup: Setup, width: int, height: int) -> NDArray[np.float64]:
    """Lays the sheet near the middle of the view, a little askew."""
    size = np.array([width, height])
    skew_deg = rng.uniform(-1, 1) * setup.skew_deg
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), skew_deg, 1)
    pose = np.vstack([turn, [0, 0, 1]])
    turned_size = np.abs(pose[:2, :2]) @ size
    slack = np.maximum(setup.frame_px - turned_size, 0) / 2
    pose[:2, 2] += (setup.frame_px - size) / 2 + rng.uniform(-0.5, 0.5, 2) * slack
    return pose


@cache
def _belt(frame_px: int, colour: Colour) -> NDArray[np.uint8]:
    """A worn belt, with dust and splinters on it."""
    rng = np.random.default_rng(0)
    shape = (frame_px, frame_px)
    wear = 1.5 * noise(rng, shape, 9, 300) + 1.5 * noise(rng, shape, 1.5, 1.5)
    belt = np.clip(wear[..., None] + np.array(colour, np.float32), 0, 255).astype(np.uint8)
    for _ in range(frame_px**2 // _PX_PER_SPECK):
        x, y, length, turn = (int(value) for value in rng.integers([frame_px, frame_px, 7, 180]))
        dust = np.array(colour) + rng.uniform(0.1, 0.6) * (np.array(_DUST) - colour)
        cv2.ellipse(belt, (x, y), (length + 1, 1), turn, 0, 360, dust.tolist(), -1, cv2.LINE_AA)
    return belt
