"""labelme's labels: a JSON file for each picture."""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, ValidationError

from configs import UserError, explain
from models.data.formats.shapes import Labelled, Shape


class _Shape(BaseModel):
    label: str
    points: list[tuple[float, float]] = Field(min_length=1)
    shape_type: str | None = None  # a polygon, in old files


class _File(BaseModel):
    shapes: list[_Shape]
    picture: str = Field(alias="imagePath")
    height: int | None = Field(None, alias="imageHeight")
    width: int | None = Field(None, alias="imageWidth")


def read(path: Path) -> list[Labelled]:
    """Empty for JSON of any other kind."""
    content = path.read_bytes()
    if b'"imagePath"' not in content:
        return []
    try:
        file = _File.model_validate(json.loads(content))
    except ValidationError as error:
        raise UserError(f"{path} is not as labelme wrote it: {explain(error)}") from None
    except ValueError as error:
        raise UserError(f"{path} is not as labelme wrote it: {error}") from None
    shapes = [Shape(shape.label, _points(path, shape)) for shape in file.shapes]
    size = (file.height, file.width) if file.height and file.width else None
    return [Labelled(path, [path.name, file.picture], size, shapes)]


def _points(path: Path, shape: _Shape) -> NDArray[np.float64]:
    points = np.array(shape.points)
    if shape.shape_type == "circle":  # its centre, and a point on it
        radius = np.linalg.norm(points[-1] - points[0])
        return np.array([points[0] - radius, points[0] + radius])
    if shape.shape_type in (None, "polygon", "rectangle"):
        return points
    raise UserError(f"{path} has a {shape.shape_type}, which is not read: draw a polygon round the defect")
