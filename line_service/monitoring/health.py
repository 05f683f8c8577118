"""What is wrong with the line, in an operator's words."""

import time
from dataclasses import dataclass, field
from typing import NamedTuple

_STALE_S = 3


class Advice(NamedTuple):
    """What an operator is told of a problem."""

    stops: bool  # sheets are being diverted
    what: str
    do: str


# The worst first.
ADVICE = {
    "controller_stuck": Advice(
        True,
        "The controller is not responding",
        "Stop the infeed. It restarts by itself; call maintenance if this stays.",
    ),
    "store_lost": Advice(
        True, "The records are lost or damaged", "Stop the infeed and call maintenance: they have to be restored."
    ),
    "store_failing": Advice(
        True, "Records cannot be stored", "Stop the infeed and call maintenance: the disk is full or failing."
    ),
    "camera_down": Advice(
        True,
        "The camera process is not running",
        "Stop the infeed. It restarts by itself; call maintenance if this stays.",
    ),
    "camera_fault": Advice(
        True, "The camera gives no pictures", "Stop the infeed. Check the camera's power, cable and trigger."
    ),
    "no_worker": Advice(
        True, "Nothing is inspecting", "Stop the infeed. Workers restart by themselves; call maintenance if this stays."
    ),
    "cutter_down": Advice(True, "A cutter does not answer", "Check that the patcher is on and connected."),
    "link_failing": Advice(
        True, "Jobs cannot be written for the cutter", "Call maintenance: the shared folder is full or gone."
    ),
    "not_inspecting": Advice(
        True,
        "Sheets are passing uninspected",
        "Look at the latest picture. Check lamps, lens, and that sheets lie apart and in view.",
    ),
    "cutter_misread": Advice(
        False, "A cutter's message was not taken", "Check that sheet by hand, and tell whoever programs the patcher."
    ),
    "pictures_failing": Advice(
        False, "Pictures cannot be saved", "Punches still go out, without templates. Tell maintenance."
    ),
    "holding": Advice(False, "Many sheets are being held", "Look at the marked places on the latest ones."),
    "belt_drift": Advice(
        False,
        "The belt or the light has changed",
        "Clean the belt and check the lamps. If it stays, teach the belt again.",
    ),
    "lens_dirt": Advice(
        False,
        "Dirt on the lens or its window",
        "Clean it. Until then that spot costs sheets their grade, and is not punched.",
    ),
    "hold_infeed": Advice(False, "The patcher's buffer is full", "Hold the infeed until it catches up."),
    "disk_low": Advice(False, "The disk is nearly full", "Tell maintenance."),
    "no_templates": Advice(
        False, "Too busy to make templates", "Punches still go out. Slow the infeed, or ask for another worker."
    ),
    "no_stock": Advice(
        False, "No stock to choose plugs from", "Punches still go out, with unmatched plugs. Scan and load new strips."
    ),
}


class Problem(NamedTuple):
    """`code` is a key of `ADVICE`."""

    code: str
    detail: str = ""

    @property
    def advice(self) -> Advice:
        return ADVICE[self.code]


@dataclass(frozen=True)
class Health:
    """The line as the controller last found it."""

    at_s: float = 0
    problems: list[Problem] = field(default_factory=list)
    moving: bool = False  # sheets are getting outcomes
    belt_running: bool | None = None
    product: str = ""
    observing: bool = False
    targets: list[tuple[str, int]] = field(default_factory=list)  # the other processes, and their metrics ports

    def current(self) -> list[Problem]:
        """The worst first. An old diagnosis is itself the worst: an open port proves nothing."""
        stuck = [Problem("controller_stuck")] if time.monotonic() - self.at_s > _STALE_S else []
        return sorted(stuck + self.problems, key=lambda problem: list(ADVICE).index(problem.code))

    @property
    def state(self) -> str:
        if problems := self.current():
            return "fault" if problems[0].advice.stops else "attention"
        return "running" if self.moving else "waiting"
