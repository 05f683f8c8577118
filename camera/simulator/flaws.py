"""The shapes of knots, holes, splits and resin, and how each is painted onto clear wood."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from camera.simulator.grain import Field, noise

SHARES = {"live_knot": 0.32, "dead_knot": 0.28, "cracked_knot": 0.07, "knot_hole": 0.14, "crack": 0.12, "resin": 0.07}
OPEN_KINDS = {"knot_hole", "crack"}  # the belt shows through these
_SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Flaw:
    """One defect as it truly is."""

    kind: str
    outline_mm: NDArray[np.float64]  # x across the grain and y along it, from the sheet's corner


def scatter(rng: np.random.Generator, count: int, size_mm: tuple[float, float]) -> list[Flaw]:
    """Up to `count` defects that do not touch each other."""
    flaws: list[Flaw] = []
    for kind in rng.choice(list(SHARES), count, p=list(SHARES.values())):
        flaw = Flaw(str(kind), _place(rng, str(kind), np.array(size_mm)))
        if not any(_near(flaw, other) for other in flaws):
            flaws.append(flaw)
    return flaws


def _near(a: Flaw, b: Flaw, gap_mm: float = 15) -> bool:
    before = a.outline_mm.max(0) + gap_mm < b.outline_mm.min(0)
    after = b.outline_mm.max(0) + gap_mm < a.outline_mm.min(0)
    return not (before | after).any()


def _place(rng: np.random.Generator, kind: str, size_mm: NDArray[np.float64]) -> NDArray[np.float64]:
    if kind == "crack":
        length_mm, from_edge = min(rng.uniform(35, 260), size_mm[1] / 2), rng.random() < 0.4
        shape = _sliver(rng, length_mm, rng.uniform(1.5, 7), blunt=from_edge)
    elif kind == "resin":
        shape, from_edge = _sliver(rng, rng.uniform(15, 55), rng.uniform(2.5, 6), blunt=False), False
    else:
        width_mm = float(np.clip(rng.lognormal(2.6, 0.5), 4.5, 42)) + 10 * (kind == "cracked_knot")
        shape, from_edge = _blob(rng, width_mm), False
    shape -= shape.min(0)
    corner = rng.uniform(8, np.maximum(size_mm - shape.max(0) - 8, 8))
    if not from_edge:
        return shape + corner
    shape[:, 0] += corner[0]
    return shape if rng.random() < 0.5 else shape * (1, -1) + (0, size_mm[1])


def _blob(rng: np.random.Generator, width_mm: float) -> NDArray[np.float64]:
    turn = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    radius = 1 + sum(rng.normal(0, 0.09 / lobes) * np.cos(lobes * turn + rng.uniform(0, 7)) for lobes in range(2, 7))
    return np.stack([radius * np.cos(turn), radius * np.sin(turn) * rng.uniform(1, 1.45)], 1) * width_mm / 2


def _sliver(rng: np.random.Generator, length_mm: float, width_mm: float, *, blunt: bool) -> NDArray[np.float64]:
    """A thin shape along the grain, pointed at both ends, or widest at the top if `blunt`."""
    along = np.linspace(0, 1, 24)
    taper = np.sqrt(1 - along) if blunt else np.sqrt(np.abs(np.sin(np.pi * along)))
    middle = np.cumsum(rng.normal(rng.normal(0, 0.001), 0.0015, len(along))) * length_mm
    half, y = taper * width_mm / 2, along * length_mm
    return np.concatenate([np.stack([middle + half, y], 1), np.stack([middle - half, y], 1)[::-1]])


def coverage(outline_px: NDArray[np.float64], shape: tuple[int, ...]) -> Field:
    """The share of each pixel that lies inside the outline. A pixel's centre is a whole number."""
    fine = 4
    canvas = np.zeros((shape[0] * fine, shape[1] * fine), np.uint8)
    points = np.round(((outline_px + 0.5) * fine - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)
    cv2.fillPoly(canvas, [points], (255,), shift=_SUBPIXEL_BITS)
    return cv2.resize(canvas, (shape[1], shape[0]), interpolation=cv2.INTER_AREA).astype(np.float32) / 255


def paint(
    rng: np.random.Generator, wood: NDArray[np.uint8], solid: NDArray[np.uint8], flaw: Flaw, mm_per_px: float
) -> None:
    """Draws the defect on `wood`, and cuts it out of `solid` if the belt shows through it."""
    outline_px = flaw.outline_mm / mm_per_px - 0.5
    radius_px = max(float(np.ptp(outline_px, axis=0).min()) / 2, 1)
    reach_px = 2 * radius_px + 4
    left, top = np.maximum(outline_px.min(0) - reach_px, 0).astype(int)
    right, bottom = (outline_px.max(0) + reach_px).astype(int)
    area = wood[top:bottom, left:right]
    local_px = outline_px - (left, top)
    inside = coverage(local_px, area.shape)

    if flaw.kind == "crack":
        gain = 1 - 0.25 * _blur(inside, 1)[..., None]
    elif flaw.kind == "resin":
        gain = _tint(_blur(inside, 0.7) * (1 + 0.15 * noise(rng, area.shape, 2, 8)), rng.uniform(0.4, 0.6))
    else:
        gain = _knot(rng, flaw.kind, inside, local_px.mean(0), radius_px)
    area[:] = np.clip(area * gain, 0, 255)
    if flaw.kind in OPEN_KINDS:
        solid[top:bottom, left:right] = solid[top:bottom, left:right] * (1 - inside)


def _knot(
    rng: np.random.Generator, kind: str, inside: Field, centre_px: NDArray[np.float64], radius_px: float
) -> Field:
    """How much light the knot and its halo keep, per channel."""
    rows, columns = np.indices(inside.shape, np.float32)
    pith = centre_px + rng.normal(0, 0.12 * radius_px, 2)
    distance = np.hypot(columns - pith[0], (rows - pith[1]) / 1.2).astype(np.float32)
    rings = 0.09 * np.sin(distance * rng.uniform(1.2, 2.2) + noise(rng, inside.shape, 5, 5))
    heart = (
        1 + rings + 0.07 * noise(rng, inside.shape, 2, 2) + 0.6 * np.exp(-((distance / (0.15 * radius_px + 0.6)) ** 2))
    )
    gain = _tint(_blur(inside, 0.6 * radius_px), rng.uniform(0.7, 0.88))
    if kind in ("live_knot", "cracked_knot"):  # grown into the wood: no sharp border
        gain = gain * _tint(_blur(inside, 0.6 + 0.08 * radius_px) * heart, rng.uniform(0.58, 0.78))
    else:  # a ring of bark parts a dead branch from the wood
        bark = np.clip(2.4 * (_blur(inside, 0.5) - _blur(inside, 1.2 + 0.07 * radius_px) ** 2), 0, 1)
        gain = gain * _tint(inside * heart, rng.uniform(0.36, 0.62)) * (1 - rng.uniform(0.6, 0.85) * bark[..., None])
    if kind == "cracked_knot":
        checks = np.zeros(inside.shape, np.uint8)
        for turn in rng.uniform(0, 2 * np.pi, rng.integers(2, 5)):
            end = pith + rng.uniform(0.6, 0.95) * radius_px * np.array([np.cos(turn), np.sin(turn)])
            cv2.line(checks, (int(pith[0]), int(pith[1])), (int(end[0]), int(end[1])), (255,), 1, cv2.LINE_AA)
        gain = gain * (1 - 0.75 / 255 * checks[..., None])
    return np.asarray(gain, np.float32)


def _tint(amount: Field, keep: float) -> Field:
    """Resin takes more blue than red, so wood browns as it darkens."""
    return np.asarray(keep ** (amount[..., None] * np.array([0.75, 1.1, 1.4], np.float32)), np.float32)


def _blur(field: Field, sigma_px: float) -> Field:
    return np.asarray(cv2.GaussianBlur(field, (0, 0), sigma_px), np.float32)
