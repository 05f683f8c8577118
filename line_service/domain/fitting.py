"""What the second step of inspection adds to a plan: each patch's template and plug."""

from collections.abc import Iterable, Mapping
from typing import Literal

from line_service.domain.base import AffineRows, Frozen, Point
from line_service.domain.plan import PlannedPatch

Rectangle = list[float]  # left, top, right and bottom


class Plug(Frozen):
    """A place on a strip of stock."""

    strip: str
    centre_mm: Point  # across the strip's grain, and along it
    size_mm: Point  # of the rectangle that it uses up
    turn_deg: Literal[0, 180]
    mismatch: float
    skipped_mm: float = 0  # of strip that a forward-only feeder passed over

    @property
    def box_mm(self) -> Rectangle:
        (x, y), (width, length) = self.centre_mm, self.size_mm
        sides = x - width / 2, y - length / 2, x + width / 2, y + length / 2
        return [round(side, 2) for side in sides]


class Appearance(Frozen):
    """What a plug should look like, for when there is no stock to choose from."""

    colour_lab: tuple[float, float, float]
    grain_contrast: float  # the standard deviation of L*
    grain_spacing_mm: float


class Fit(Frozen):
    """Where one patch's template lies, what it looks like, and the plugs that suit it, best first."""

    template_mm_to_px: AffineRows
    appearance: Appearance
    offers: list[Plug]


class Patch(PlannedPatch):
    """A patch as it is recorded. Under load, or with no stock, it goes out with some of these missing."""

    template: str | None = None  # a path
    template_mm_to_px: AffineRows | None = None
    appearance: Appearance | None = None
    plug: Plug | None = None


def fitted_patches(
    planned: Iterable[PlannedPatch], fits: Mapping[int, Fit], templates: Mapping[int, str], plugs: Mapping[int, Plug]
) -> list[Patch]:
    """Each mapping is by patch id."""
    patches = []
    for patch in planned:
        fit = fits.get(patch.id)
        patches.append(
            Patch(
                **dict(patch),
                template=templates.get(patch.id),
                template_mm_to_px=fit.template_mm_to_px if fit else None,
                appearance=fit.appearance if fit else None,
                plug=plugs.get(patch.id),
            )
        )
    return patches
