"""A GenICam camera's settings, and how they are written to its nodes."""

from pathlib import Path
from typing import Any

from genicam import genapi
from pydantic import PositiveFloat, PositiveInt

from configs import Table, UserError

_USUAL_SIDE_PX = 2048
_CHUNK = "Chunk"

_REFUSALS = (
    genapi.InvalidArgumentException,
    genapi.OutOfRangeException,
    genapi.AccessException,
    TypeError,
    OverflowError,
)

Value = bool | int | float | str
Writes = list[tuple[str, Value]]  # nodes and their values, in order


class GenicamSettings(Table):
    """Which camera to open, and how to set it up. What is not given stays as the camera has it."""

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

    @property
    def times_itself(self) -> bool:
        """Frames come at a rate of their own, and not one for each sheet."""
        return self.trigger in ("free", "software")

    @property
    def encoder_chunk(self) -> str | None:
        """The chunk that latches the encoder with each frame, if `encoder_node` is a chunk's."""
        return self.encoder_node.removeprefix(_CHUNK) if self.encoder_node.startswith(_CHUNK) else None


def configure(nodes: Any, settings: GenicamSettings) -> None:
    """Writes the settings to a camera's node map. One that it refuses is a `UserError`."""
    for name, value in _preparations(settings):
        if _accepts(nodes, name, value):
            _write(nodes, name, value)
    if not settings.region_px:
        for name, value in _usual_size(nodes):  # not whatever region another program left behind
            _write(nodes, name, value)
    for name, value in _demands(nodes, settings):
        _write(nodes, name, value)


def _preparations(settings: GenicamSettings) -> Writes:
    """What clears the way for the settings. Not every camera has these nodes."""
    writes: Writes = [("AcquisitionMode", "Continuous"), ("TriggerSelector", "FrameStart")]
    writes += [("OffsetX", 0), ("OffsetY", 0)]  # an old offset would limit the new size
    if settings.exposure_us is not None:
        writes.append(("ExposureAuto", "Off"))
    if settings.gain_db is not None:
        writes.append(("GainAuto", "Off"))
    writes.append(("BalanceWhiteAuto", "Off"))  # it would follow the wood's colour, and shift the belt's
    writes.append(("TriggerMode", "Off"))  # some cameras take a trigger's source only then
    # Mirroring changes the Bayer order on some cameras, so what the last connection left would refuse the format.
    writes += [(name, False) for name, _ in settings.nodes if name in ("ReverseX", "ReverseY")]
    return writes


def _usual_size(nodes: Any) -> Writes:
    writes: Writes = []
    for name in "Width", "Height":
        node = nodes.get_node(name)
        if genapi.is_writable(node):
            writes.append((name, min(node.max, _USUAL_SIDE_PX)))
    return writes


def _demands(nodes: Any, settings: GenicamSettings) -> Writes:
    """What the settings ask for, which the camera must take."""
    writes: Writes = []
    if settings.pixel_format:
        writes.append(("PixelFormat", settings.pixel_format))
    if settings.region_px:
        left, top, width, height = settings.region_px
        writes += [("Width", width), ("Height", height)]
        if left:
            writes.append(("OffsetX", left))
        if top:
            writes.append(("OffsetY", top))
    if settings.exposure_us is not None:
        writes.append((_first_of(nodes, "ExposureTime", "ExposureTimeAbs"), settings.exposure_us))
    if settings.gain_db is not None:
        writes.append(_gain(nodes, settings.gain_db))
    if settings.trigger != "free":
        source = "Software" if settings.trigger == "software" else settings.trigger
        writes += [("TriggerSource", source), ("TriggerMode", "On")]
    if chunk := settings.encoder_chunk:
        writes += [("ChunkModeActive", True), ("ChunkSelector", chunk), ("ChunkEnable", True)]
    return writes + settings.nodes


def _first_of(nodes: Any, standard: str, older: str) -> str:
    return older if find_node(nodes, older) and not find_node(nodes, standard) else standard


def _gain(nodes: Any, gain_db: float) -> tuple[str, Value]:
    """Each sensor has its own unit for `GainRaw`, so only its least value means anything in dB."""
    name, raw = _first_of(nodes, "Gain", "GainAbs"), find_node(nodes, "GainRaw")
    if find_node(nodes, name) or not raw:
        return name, gain_db
    if gain_db:
        raise UserError('the camera has no gain in dB: leave gain_db out, and add ["GainRaw", N] to nodes')
    return "GainRaw", raw.min


def _accepts(nodes: Any, name: str, value: Value) -> bool:
    node = find_node(nodes, name)
    if not node or not genapi.is_writable(node):
        return False
    is_enumeration = hasattr(node, "symbolics")
    return not is_enumeration or value in node.symbolics


def find_node(nodes: Any, name: str) -> Any:
    """None if the camera has none of this name."""
    try:
        return nodes.get_node(name)
    except genapi.LogicalErrorException:
        return None


def _write(nodes: Any, name: str, value: Value) -> None:
    node = find_node(nodes, name)
    if node is None:
        raise UserError(f"the camera has no node {name}")
    try:
        if isinstance(node, genapi.ICommand):
            node.execute()
        else:
            node.value = value
    except _REFUSALS:
        raise UserError(f"the camera refused {name} = {value}: {_allowed(node)}") from None


def _allowed(node: Any) -> str:
    if not genapi.is_writable(node):
        return "it cannot be written now"
    if isinstance(node, genapi.IEnumeration):
        return f"it allows {', '.join(node.symbolics)}"
    if isinstance(node, genapi.IInteger):
        return f"it allows {node.min} to {node.max} in steps of {node.inc}"
    if isinstance(node, genapi.IFloat):
        return f"it allows {node.min} to {node.max}"
    return "the value is of the wrong type"
