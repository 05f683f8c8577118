"""What the domain's types are built from."""

import hashlib
from typing import Literal

from pydantic import BaseModel, ConfigDict

Point = tuple[float, float]
AffineRows = tuple[tuple[float, float, float], tuple[float, float, float], tuple[float, float, float]]
Grain = Literal["along", "across"]  # the belt: that is, along y or along x


class Frozen(BaseModel):
    """Validated once, and never changed."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


def digest(content: bytes) -> str:
    """The name by which a model, a strip or a product is known."""
    return hashlib.sha256(content).hexdigest()[:24]
