"""The templates, and the words and geometry that they need."""

from datetime import datetime
from importlib.resources import files
from zoneinfo import ZoneInfo

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from line_service.record import Limit, Matrix, Point

_RULES = {
    "largest_mm": "{found:g} mm; {allowed:g} mm allowed",
    "longest_mm": "{found:g} mm long; {allowed:g} mm allowed",
    "longest_share": "{found:g} mm long; {allowed:g} mm allowed",
    "widest_mm": "{found:g} mm wide; {allowed:g} mm allowed",
    "summed_mm_per_m2": "{found:g} mm in all; {allowed:g} mm allowed",
}


def _words(code: object) -> str:
    return str(code).replace("_", " ")


def _why(limit: Limit) -> str:
    group, _, rule = limit.rule.partition(".")
    return f"{_words(group)}: " + _RULES.get(rule, "{found:g}; {allowed:g} allowed").format(
        found=limit.found, allowed=limit.allowed
    )


def _points(outline: list[Point], matrix: Matrix) -> str:
    """SVG counts from a pixel's corner, and a record from its centre."""
    moved = np.array(outline) @ np.array(matrix)[:2, :2].T + np.array(matrix)[:2, 2] + 0.5
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in moved.tolist())


def _box(outline: list[Point], matrix: Matrix, margin_px: float) -> list[float]:
    """Left, top, width and height."""
    moved = np.array(outline) @ np.array(matrix)[:2, :2].T + np.array(matrix)[:2, 2]
    return [round(value) for value in (*(moved.min(0) - margin_px), *(np.ptp(moved, axis=0) + 2 * margin_px))]


def _into(to_tile: Matrix, to_picture: Matrix) -> str:
    """The SVG transform that lays the sheet's picture under a template."""
    return "matrix({})".format(
        " ".join(f"{value:.5f}" for value in (np.array(to_tile) @ np.linalg.inv(to_picture))[:2].T.ravel())
    )


def _local(at: float | datetime, zone: ZoneInfo, pattern: str = "%Y-%m-%d %H:%M:%S") -> str:
    return datetime.fromtimestamp(at.timestamp() if isinstance(at, datetime) else at, zone).strftime(pattern)


_environment = Environment(
    loader=PackageLoader("line_service.web"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_environment.filters.update(words=_words, why=_why, points=_points, box=_box, into=_into, local=_local)
_environment.globals["style"] = (files("line_service.web") / "static" / "line.css").read_text("utf-8")


def render(template: str, **values: object) -> str:
    return _environment.get_template(template).render(values)
