"""The shapes of knots, holes, splits and resin, and how each is painted onto clear wood."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from camera.simulator.grain import Field, noise

SHARES = {"live_knot": 0.32, "dead_knot": 0.28, "cracked_knot": 0.07, "knot_hole": 0.14, "crack": 0.12, "resin": 0.07}
OPEN_KINDS = {"knot_hole", "crack"}  # the belt shows through these
_SUBPIXEL_BITS = 4
_SUPERSAMPLING = 4
_EDGE_MARGIN_MM = 8  # between a sheet's edge and any defect but a split that starts there


@dataclass(frozen=True)
class Flaw:
    """One defect as it truly is."""

    kind: str
    outline_mm: NDArray[np.float64]  # (N, 2): x across the grain and y along it, from the sheet's corner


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
    """A random outline of this kind, somewhere on a sheet of this size."""
    from_edge = False
    if kind == "crack":
        length_mm = min(rng.uniform(35, 260), size_mm[1] / 2)
        from_edge = rng.random() < 0.4
        shape = _sliver(rng, length_mm, width_mm=rng.uniform(1.5, 7), blunt=from_edge)
    elif kind == "resin":
        shape = _sliver(rng, length_mm=rng.uniform(15, 55), width_mm=rng.uniform(2.5, 6), blunt=False)
    else:
        width_mm = float(np.clip(rng.lognormal(2.6, 0.5), 4.5, 42))
        if kind == "cracked_knot":  # only large knots crack
            width_mm += 10
        shape = _blob(rng, width_mm)
    shape -= shape.min(0)
    farthest = np.maximum(size_mm - shape.max(0) - _EDGE_MARGIN_MM, _EDGE_MARGIN_MM)
    corner = rng.uniform(_EDGE_MARGIN_MM, farthest)
    if not from_edge:
        return shape + corner
    shape[:, 0] += corner[0]
    from_top = rng.random() < 0.5
    if not from_top:
        shape[:, 1] = size_mm[1] - shape[:, 1]
    return shape


def _blob(rng: np.random.Generator, width_mm: float) -> NDArray[np.float64]:
    """A lumpy circle, a little longer along the grain."""
    turn = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    lumps = np.zeros_like(turn)
    for lobes in range(2, 7):
        height = rng.normal(0, 0.09 / lobes)
        phase = rng.uniform(0, 7)
        lumps += height * np.cos(lobes * turn + phase)
    radius = 1 + lumps
    stretch = rng.uniform(1, 1.45)
    return np.stack([radius * np.cos(turn), radius * np.sin(turn) * stretch], 1) * width_mm / 2


def _sliver(rng: np.random.Generator, length_mm: float, width_mm: float, *, blunt: bool) -> NDArray[np.float64]:
    """A thin shape along the grain, pointed at both ends, or widest at the top if `blunt`."""
    along = np.linspace(0, 1, 24)
    taper = np.sqrt(1 - along) if blunt else np.sqrt(np.abs(np.sin(np.pi * along)))
    lean = rng.normal(0, 0.001)
    middle = np.cumsum(rng.normal(lean, 0.0015, len(along))) * length_mm
    half_width = taper * width_mm / 2
    y = along * length_mm
    right_side = np.stack([middle + half_width, y], 1)
    left_side = np.stack([middle - half_width, y], 1)
    return np.concatenate([right_side, left_side[::-1]])


def coverage(outline_px: NDArray[np.float64], shape: tuple[int, ...]) -> Field:
    """The share of each pixel that lies inside the outline. A pixel's centre is a whole number."""
    canvas = np.zeros((shape[0] * _SUPERSAMPLING, shape[1] * _SUPERSAMPLING), np.uint8)
    on_canvas = (outline_px + 0.5) * _SUPERSAMPLING - 0.5
    points = np.round(on_canvas * 2**_SUBPIXEL_BITS).astype(np.int32)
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
        mottle = 1 + 0.15 * noise(rng, area.shape, 2, 8)
        gain = _tint(_blur(inside, 0.7) * mottle, keep=rng.uniform(0.4, 0.6))
    else:
        gain = _knot(rng, flaw.kind, inside, local_px.mean(0), radius_px)
    area[:] = np.clip(area * gain, 0, 255)
    if flaw.kind in OPEN_KINDS:
        solid[top:bottom, left:right] = solid[top:bottom, left:right] * (1 - inside)


def _knot(
    rng: np.random.Generator, kind: str, inside: Field, centre_px: NDArray[np.float64], radius_px: float
) -> Field:
    """How much light the knot and its halo keep, per channel."""
    pith = centre_px + rng.normal(0, 0.12 * radius_px, 2)
    figure = _end_grain(rng, inside.shape, pith, radius_px)
    halo = _tint(_blur(inside, 0.6 * radius_px), keep=rng.uniform(0.7, 0.88))
    if kind in ("live_knot", "cracked_knot"):  # grown into the wood: no sharp border
        soft_edged = _blur(inside, 0.6 + 0.08 * radius_px)
        gain = halo * _tint(soft_edged * figure, keep=rng.uniform(0.58, 0.78))
    else:  # a ring of bark parts a dead branch from the wood
        rim = _blur(inside, 0.5) - _blur(inside, 1.2 + 0.07 * radius_px) ** 2
        bark = np.clip(2.4 * rim, 0, 1)
        body = _tint(inside * figure, keep=rng.uniform(0.36, 0.62))
        gain = halo * body * (1 - rng.uniform(0.6, 0.85) * bark[..., None])
    if kind == "cracked_knot":
        checks = _checks(rng, inside.shape, pith, radius_px)
        gain = gain * (1 - 0.75 / 255 * checks[..., None])
    return np.asarray(gain, np.float32)


def _end_grain(rng: np.random.Generator, shape: tuple[int, ...], pith: NDArray[np.float64], radius_px: float) -> Field:
    """The darkness of a branch's cross-section, about 1: its rings, some speckle, and a dark pith."""
    rows, columns = np.indices(shape, np.float32)
    distance = np.hypot(columns - pith[0], (rows - pith[1]) / 1.2).astype(np.float32)
    rings = 0.09 * np.sin(distance * rng.uniform(1.2, 2.2) + noise(rng, shape, 5, 5))
    speckle = 0.07 * noise(rng, shape, 2, 2)
    pith_px = 0.15 * radius_px + 0.6
    dark_pith = 0.6 * np.exp(-((distance / pith_px) ** 2))
    return 1 + rings + speckle + dark_pith


def _checks(
    rng: np.random.Generator, shape: tuple[int, ...], pith: NDArray[np.float64], radius_px: float
) -> NDArray[np.uint8]:
    """A few cracks from the pith outwards, in white."""
    checks = np.zeros(shape, np.uint8)
    for turn in rng.uniform(0, 2 * np.pi, rng.integers(2, 5)):
        end = pith + rng.uniform(0.6, 0.95) * radius_px * np.array([np.cos(turn), np.sin(turn)])
        cv2.line(checks, pith.astype(int).tolist(), end.astype(int).tolist(), (255,), 1, cv2.LINE_AA)
    return checks


def _tint(amount: Field, keep: float) -> Field:
    """Resin takes more blue than red, so wood browns as it darkens."""
    return np.asarray(keep ** (amount[..., None] * np.array([0.75, 1.1, 1.4], np.float32)), np.float32)


def _blur(field: Field, sigma_px: float) -> Field:
    return np.asarray(cv2.GaussianBlur(field, (0, 0), sigma_px), np.float32)
