"""What a mill floor puts under the camera beside good sheets. No sheet with one of these may be graded as good."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from camera.geometry import apply_affine
from camera.simulator.grain import noise
from camera.simulator.scene import Scene, Setup, empty_belt

Cover = NDArray[np.float32]  # (H, W): the share of each pixel of the picture


@dataclass(frozen=True)
class _Canvas:
    """A scene being spoilt. Places are given as shares of the sheet's width and length."""

    picture: NDArray[np.float32]
    scene: Scene
    setup: Setup
    rng: np.random.Generator

    def to_px(self, shares: ArrayLike) -> NDArray[np.int32]:
        return apply_affine(self.scene.mm_to_px, np.multiply(shares, self.setup.sheet_mm)).round().astype(np.int32)

    def polygon(self, *corners: tuple[float, float]) -> Cover:
        return cv2.fillPoly(self._blank(), [self.to_px(corners)], (1,))

    def disc(self, radius: float) -> Cover:
        turn = np.linspace(0, 2 * np.pi, 48)
        centre = self.rng.uniform(0.4, 0.6, 2)
        return self.polygon(*(centre + radius * np.column_stack([np.cos(turn), np.sin(turn)])))

    def stroke(self, points: ArrayLike, width_mm: float) -> Cover:
        width_px = max(1, round(width_mm / self.setup.mm_per_px))
        return cv2.polylines(self._blank(), [self.to_px(points)], False, (1,), width_px)

    def wandering(self) -> NDArray[np.float64]:
        """A line from the leading edge to the trailing one."""
        across = self.rng.uniform(0.3, 0.7) + self.rng.normal(0, 0.001, 40).cumsum()
        return np.column_stack([across, np.linspace(0, 1, 40)])

    def shade(self, cover: Cover, gains: ArrayLike, soft_px: float = 3) -> None:
        on_sheet = self.polygon((0, 0), (1, 0), (1, 1), (0, 1))
        share = cv2.GaussianBlur(cover, (0, 0), soft_px) * on_sheet
        self.picture[:] *= 1 + share[..., None] * (np.asarray(gains, np.float32) - 1)

    def lay(self, cover: Cover, surface: ArrayLike) -> None:
        """Something lies there, and casts a shadow."""
        self.picture[:] *= 1 - 0.3 * cv2.GaussianBlur(cover, (0, 0), 2)[..., None]
        self.picture[:] += cover[..., None] * (np.asarray(surface, np.float32) - self.picture)

    def cut_out(self, cover: Cover) -> None:
        self.picture[:] += cover[..., None] * (empty_belt(self.setup) - self.picture)

    def rough(self, colour: ArrayLike) -> NDArray[np.float32]:
        return np.asarray(colour, np.float32) * (1 + 0.12 * noise(self.rng, self.picture.shape, 3, 6))[..., None]

    def _blank(self) -> Cover:
        return np.zeros(self.picture.shape[:2], np.float32)


def _missing_corner(canvas: _Canvas) -> None:
    across, along = canvas.rng.uniform(0.25, 0.5, 2)
    canvas.cut_out(canvas.polygon((1.01, 1.01), (1 - across, 1.01), (1.01, 1 - along)))


def _broken_in_two(canvas: _Canvas) -> None:
    canvas.cut_out(canvas.stroke(canvas.wandering(), canvas.rng.uniform(8, 40)))


def _double_feed(canvas: _Canvas) -> None:
    shift_px = (canvas.rng.uniform(0.012, 0.018, 2) * len(canvas.picture) + 8).astype(int)
    upper, on_sheet = canvas.picture.copy(), canvas.polygon((0, 0), (1, 0), (1, 1), (0, 1))
    canvas.cut_out(on_sheet)
    for sign in -1, 1:
        canvas.lay(*(np.roll(layer, sign * shift_px // 2, (0, 1)) for layer in (on_sheet, upper)))


def _closed_split(canvas: _Canvas) -> None:
    canvas.shade(canvas.stroke(canvas.wandering(), 2), 0.3, soft_px=0.6)


def _break_across_grain(canvas: _Canvas) -> None:
    canvas.shade(canvas.stroke(canvas.wandering()[:, ::-1], 2), 0.3, soft_px=0.6)


def _bark_edge(canvas: _Canvas) -> None:
    canvas.lay(canvas.polygon((1, 0), (0.86, 0), (0.9, 0.5), (1, 0.9)), canvas.rough((90, 60, 38)))


def _rot(canvas: _Canvas) -> None:
    canvas.shade(canvas.disc(canvas.rng.uniform(0.13, 0.2)), (0.45, 0.4, 0.35))


def _blue_stain(canvas: _Canvas) -> None:
    canvas.shade(canvas.disc(canvas.rng.uniform(0.15, 0.25)), (0.55, 0.72, 0.92), soft_px=12)


def _scorch(canvas: _Canvas) -> None:
    start = canvas.rng.uniform(0.2, 0.6)
    canvas.shade(canvas.polygon((0, start), (1, start), (1, start + 0.12), (0, start + 0.12)), 0.33, soft_px=8)


def _glare(canvas: _Canvas) -> None:
    canvas.shade(canvas.disc(canvas.rng.uniform(0.1, 0.2)), 8, soft_px=15)


def _oil_on_the_lens(canvas: _Canvas) -> None:
    smeared = canvas.disc(0.3)[..., None]
    canvas.picture[:] += smeared * (cv2.GaussianBlur(canvas.picture, (0, 0), 6) - canvas.picture)


def _tool(canvas: _Canvas) -> None:
    start = canvas.rng.uniform(0.25, 0.45, 2)
    canvas.lay(canvas.stroke([start, start + 0.2], 22), canvas.rough((112, 116, 122)))


def _crayon(canvas: _Canvas) -> None:
    zigzag = canvas.rng.uniform(0.3, 0.5, 2) + np.array([(0, 0), (0.2, 0), (0, 0.2), (0.2, 0.2)])
    canvas.lay(canvas.stroke(zigzag, 6), canvas.rough((45, 70, 170)))


TROUBLES: dict[str, Callable[[_Canvas], None]] = {
    trouble.__name__.lstrip("_"): trouble
    for trouble in (
        _tool,
        _missing_corner,
        _blue_stain,
        _double_feed,
        _crayon,
        _broken_in_two,
        _glare,
        _closed_split,
        _bark_edge,
        _scorch,
        _oil_on_the_lens,
        _break_across_grain,
        _rot,
    )
}


def with_trouble(scene: Scene, setup: Setup, name: str, rng: np.random.Generator) -> NDArray[np.uint8]:
    """The scene's picture, with one of the `TROUBLES`."""
    canvas = _Canvas(scene.picture.astype(np.float32), scene, setup, rng)
    TROUBLES[name](canvas)
    return canvas.picture.clip(0, 255).astype(np.uint8)
