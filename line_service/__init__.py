"""Inspects veneer sheets, grades them, and plans their patches: `inspect` and `inpaint` are the Python API.

Each name is imported when first used, so that the command line and the line's processes load only what they need.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from configs import UserError
    from line_service.offline.inpainting import inpaint
    from line_service.offline.inspecting import PictureInspector, inspect
    from line_service.offline.result import Inspection

__all__ = ["Inspection", "PictureInspector", "UserError", "inpaint", "inspect"]

_HOMES = {
    "Inspection": "line_service.offline.result",
    "PictureInspector": "line_service.offline.inspecting",
    "UserError": "configs",
    "inpaint": "line_service.offline.inpainting",
    "inspect": "line_service.offline.inspecting",
}


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version("veneer-line")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
