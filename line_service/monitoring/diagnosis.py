"""The health rules: from what the controller observes to what is wrong. A pure function."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from line_service.config.product import Product
from line_service.config.settings import Settings
from line_service.domain.base import Point
from line_service.domain.belt import BeltState
from line_service.domain.codes import Flag, Outcome, Reason
from line_service.domain.record import StoredSheet
from line_service.monitoring.health import Health, Problem
from line_service.transport.messages import CameraStatus

_RECENT_S = 60  # a problem with sheets is shown for this long after the last of them
_MOVING_S = 10
_A_PATTERN = 3  # of the recent sheets
_DISK_LOW = 0.9  # of the space that pictures give way to keep free
_MOST_SPOTS_NAMED = 3


@dataclass(frozen=True)
class Observations:
    """The line at one moment. A process that does not answer is None, or is missing from its list."""

    now_s: float
    product: Product
    camera: CameraStatus | None
    worker_ports: Sequence[int]  # where each serves its metrics, or 0
    cutter_ports: Mapping[str, int]
    recent: Sequence[tuple[float, StoredSheet]]  # the last few, each with when it was stored
    failures: Mapping[str, str]  # of the store, the links and the cutters' messages: each problem's cause
    repeats_px: Sequence[Point]
    belt: BeltState | None
    hold_infeed: bool
    free_bytes: int


def diagnose(seen: Observations, settings: Settings) -> Health:
    punching = any(cutter.punch for cutter in settings.cutters.values())
    sheets = [sheet for at_s, sheet in seen.recent if seen.now_s - at_s < _RECENT_S]
    targets = [("camera", seen.camera.metrics_port)] if seen.camera else []
    targets += [("worker", port) for port in seen.worker_ports]
    targets += [("cutter", port) for port in seen.cutter_ports.values()]
    problems = [*_in_the_equipment(seen, settings), *_in_the_sheets(sheets, punching)]
    if "pictures_failing" in seen.failures:  # templates are pictures, so overload is not why they are missing
        problems = [problem for problem in problems if problem.code != "no_templates"]
    return Health(
        at_s=seen.now_s,
        problems=problems,
        moving=any(seen.now_s - at_s < _MOVING_S for at_s, _ in seen.recent),
        belt_running=seen.belt.running if seen.belt else None,
        product=seen.product.name,
        observing=not punching,
        targets=[(process, port) for process, port in targets if port],
    )


def _in_the_equipment(seen: Observations, settings: Settings) -> Iterator[Problem]:
    for code, why in seen.failures.items():
        yield Problem(code, why)
    if not seen.camera:
        yield Problem("camera_down")
    elif seen.camera.fault:
        yield Problem("camera_fault", f"{seen.camera.fault.replace('_', ' ')} {seen.camera.detail}")
    if not seen.worker_ports:
        yield Problem("no_worker")
    if silent := [name for name in settings.cutters if name not in seen.cutter_ports]:
        yield Problem("cutter_down", ", ".join(silent))
    if seen.repeats_px:
        places = [_where_in_view(spot, seen.product.calibration.mm_per_px) for spot in seen.repeats_px]
        yield Problem("lens_dirt", ", ".join(places[:_MOST_SPOTS_NAMED]))
    if seen.hold_infeed:
        yield Problem("hold_infeed")
    if seen.free_bytes < _DISK_LOW * settings.store.free_gb * 1e9:
        yield Problem("disk_low")


def _in_the_sheets(sheets: list[StoredSheet], punching: bool) -> Iterator[Problem]:
    unseen = [sheet for sheet in sheets if sheet.outcome is Outcome.NOT_INSPECTED]
    if len(unseen) >= _A_PATTERN:
        yield Problem("not_inspecting", unseen[-1].reason.words)
    held = [sheet for sheet in sheets if sheet.outcome is Outcome.REVIEW]
    if len(held) >= _A_PATTERN:
        yield Problem("holding", held[-1].reason.words)
    if sum(Flag.BELT_DRIFT in sheet.flags or sheet.reason is Reason.BELT_CHANGED for sheet in sheets) >= _A_PATTERN:
        yield Problem("belt_drift")
    patched = [sheet for sheet in sheets if sheet.patches]
    if sum(Flag.NO_TEMPLATES in sheet.flags for sheet in patched) >= _A_PATTERN:
        yield Problem("no_templates")
    last_flags = patched[-1].flags if patched else []
    if punching and Flag.NO_PLUGS in last_flags and Flag.NO_TEMPLATES not in last_flags:
        yield Problem("no_stock")


def _where_in_view(spot_px: Point, mm_per_px: float) -> str:
    across_mm, along_mm = (round(side * mm_per_px) for side in spot_px)
    return f"{across_mm} mm from the left of the view and {along_mm} mm from its outfeed side"
