"""A GenICam camera's settings, and how they are written to its nodes."""

from pathlib import Path
from typing import Any

from genicam import genapi
from pydantic import PositiveFloat, PositiveInt

from configs import Table, UserError

_USUAL_SIDE_PX = 2048

Value = bool | int | float | str


class GenicamSettings(Table):
    cti: list[Path] = []  # GenTL producers; with none, those in GENICAM_GENTL64_PATH
    serial: str = ""  # with none, the first camera
    pixel_format: str | None = None
    region_px: tuple[int, int, PositiveInt, PositiveInt] | None = None  # left, top, width, height; or 2048 × 2048
    exposure_us: PositiveFloat | None = None
    gain_db: float | None = None
    trigger: str = "free"  # or "software", or a hardware line such as "Line0"
    triggers_per_s: PositiveFloat = 2  # in software
    nodes: list[tuple[str, Value]] = []  # written last, in this order
    encoder_node: str = ""  # a counter in the camera that follows the belt
    encoder_mm_per_count: PositiveFloat = 1


def configure(nodes: Any, settings: GenicamSettings) -> None:
    steps: list[tuple[str, Value]] = [("PixelFormat", settings.pixel_format)] if settings.pixel_format else []
    usual: list[tuple[str, Value]] = [("AcquisitionMode", "Continuous"), ("TriggerSelector", "FrameStart")]
    usual += [("OffsetX", 0), ("OffsetY", 0)]  # an old offset would limit the new size
    if settings.region_px:
        left, top, width, height = settings.region_px
        steps += [
            ("Width", width),
            ("Height", height),
            *((name, at) for name, at in (("OffsetX", left), ("OffsetY", top)) if at),
        ]
    for automatic, name, value in (
        ("ExposureAuto", "ExposureTime", settings.exposure_us),
        ("GainAuto", "Gain", settings.gain_db),
    ):
        if value is not None:
            usual.append((automatic, "Off"))
            steps.append((name, value))
    if settings.trigger == "free":
        usual.append(("TriggerMode", "Off"))
    else:
        steps += [
            ("TriggerMode", "On"),
            ("TriggerSource", "Software" if settings.trigger == "software" else settings.trigger),
        ]
    for name, setting in usual:  # not every camera has these
        if (
            (node := _find(nodes, name))
            and genapi.is_writable(node)
            and setting in getattr(node, "symbolics", [setting])
        ):
            _write(nodes, name, setting)
    if not settings.region_px:  # not whatever region another program left behind
        steps[:0] = [
            (name, min(node.max, _USUAL_SIDE_PX))
            for name in ("Width", "Height")
            if genapi.is_writable(node := nodes.get_node(name))
        ]
    for name, setting in steps + settings.nodes:
        _write(nodes, name, setting)


def _find(nodes: Any, name: str) -> Any:
    try:
        return nodes.get_node(name)
    except genapi.LogicalErrorException:
        return None


def _write(nodes: Any, name: str, value: Value) -> None:
    if (node := _find(nodes, name)) is None:
        raise UserError(f"the camera has no node {name}")
    try:
        if isinstance(node, genapi.ICommand):
            node.execute()
        else:
            node.value = value
    except (
        genapi.InvalidArgumentException,
        genapi.OutOfRangeException,
        genapi.AccessException,
        TypeError,
        OverflowError,
    ):
        raise UserError(f"the camera refused {name} = {value}: {_allowed(node)}") from None


def _allowed(node: Any) -> str:
    if not genapi.is_writable(node):
        return "it cannot be written now"
    if isinstance(node, genapi.IEnumeration):
        return f"it allows {', '.join(node.symbolics)}"
    if isinstance(node, genapi.IInteger):
        return f"it allows {node.min} to {node.max} in steps of {node.inc}"
    return (
        f"it allows {node.min} to {node.max}" if isinstance(node, genapi.IFloat) else "the value is of the wrong type"
    )
