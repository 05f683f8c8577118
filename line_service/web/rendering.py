"""The templates, and the words and geometry that they need."""

from datetime import datetime
from importlib.resources import files
from zoneinfo import ZoneInfo

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from camera.geometry import apply_affine
from line_service.domain.base import AffineRows, Point
from line_service.domain.codes import Code, Reason
from line_service.domain.plan import Limit

_RULES = {
    "largest_mm": "{found:g} mm; {allowed:g} mm allowed",
    "longest_mm": "{found:g} mm long; {allowed:g} mm allowed",
    "longest_share": "{found:g} mm long; {allowed:g} mm allowed",
    "widest_mm": "{found:g} mm wide; {allowed:g} mm allowed",
    "largest_mm2": "{found:g} mm²; {allowed:g} mm² allowed",
    "area_share": "{found:g} mm² in all; {allowed:g} mm² allowed",
    "summed_mm_per_m2": "{found:g} mm in all; {allowed:g} mm allowed",
}


def _words(code: object) -> str:
    return code.words if isinstance(code, Code) else str(code).replace("_", " ")


def _why(limit: Limit) -> str:
    if limit.rule == "out_of_square_mm":
        return f"out of square: the diagonals differ by {limit.found:g} mm; {limit.allowed:g} mm allowed"
    group, _, rule = limit.rule.partition(".")
    pattern = _RULES.get(rule, "{found:g}; {allowed:g} allowed")
    return f"{_words(group)}: {pattern.format(found=limit.found, allowed=limit.allowed)}"


def _points(outline: list[Point], matrix: AffineRows) -> str:
    """SVG counts from a pixel's corner, and a record from its centre."""
    points = apply_affine(matrix, outline) + 0.5
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points.tolist())


def _box(outline: list[Point], matrix: AffineRows, margin_px: float) -> list[float]:
    """Left, top, width and height."""
    points = apply_affine(matrix, outline)
    return [round(value) for value in (*(points.min(0) - margin_px), *(np.ptp(points, axis=0) + 2 * margin_px))]


def _into(to_tile: AffineRows, to_picture: AffineRows) -> str:
    """The SVG transform that lays the sheet's picture under a template."""
    picture_to_tile = np.array(to_tile) @ np.linalg.inv(to_picture)
    by_column = picture_to_tile[:2].T.ravel()
    return f"matrix({' '.join(f'{value:.5f}' for value in by_column)})"


def _local(at: float | datetime, zone: ZoneInfo, pattern: str = "%Y-%m-%d %H:%M:%S") -> str:
    return datetime.fromtimestamp(at.timestamp() if isinstance(at, datetime) else at, zone).strftime(pattern)


_environment = Environment(
    loader=PackageLoader("line_service.web"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_environment.filters.update(words=_words, why=_why, points=_points, box=_box, into=_into, local=_local)
_environment.globals["Reason"] = Reason
_environment.globals["style"] = (files("line_service.web") / "static" / "line.css").read_text("utf-8")


def render(template: str, **values: object) -> str:
    return _environment.get_template(template).render(values)
