"""Self-contained HTML reports."""

import base64
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader
from numpy.typing import NDArray

from models.data.pictures import encode_png

Rows = Mapping[str, Mapping[str, object]]  # a table's cells, by row and then by column


def data_url(picture: NDArray[np.uint8]) -> str:
    """An RGB picture as the `src` of an image."""
    return "data:image/png;base64," + base64.b64encode(encode_png(picture)).decode()


def write_report(
    path: Path,
    title: str,
    note: str,
    tables: Mapping[str, Rows],
    galleries: Mapping[str, list[tuple[str, NDArray[np.uint8]]]],
) -> None:
    """Tables and galleries go by their headings. A gallery is a list of captions and RGB pictures."""
    environment = Environment(loader=PackageLoader("models.evaluation", "."), autoescape=True)
    page = environment.get_template("report.html").render(
        title=title, note=note, tables=tables, galleries=galleries, data_url=data_url
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, "utf-8")
