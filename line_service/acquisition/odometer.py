"""Where the belt was at a given moment, and which sheet the PLC said was under the camera."""

from collections import deque
from typing import NamedTuple

from line_service.config.settings import CameraSettings
from line_service.domain.belt import BeltState

_STALE_S = 1.5


class _Heard(NamedTuple):
    at_s: float
    belt: BeltState


class Odometer:
    """Remembers the PLC's recent reports, and answers for any moment that they cover."""

    def __init__(self, camera: CameraSettings) -> None:
        self._camera = camera
        self._zero_s = 0.0
        self._reports: deque[_Heard] = deque(maxlen=200)

    def hear(self, belt: BeltState, at_s: float) -> None:
        self._reports.append(_Heard(at_s, belt))

    def running(self, at_s: float) -> bool | None:
        """None when no PLC says."""
        report = self._report(at_s)
        return report.belt.running if report else None

    def position_mm(self, at_s: float) -> float:
        """By the PLC's last report and speed, or else by the stated speed."""
        report = self._report(at_s)
        if report and self._camera.plc == "position":
            speed_mm_per_s = report.belt.speed_mm_per_s if report.belt.running else 0
            return report.belt.position_mm + speed_mm_per_s * (at_s - report.at_s)
        self._zero_s = self._zero_s or at_s
        return (at_s - self._zero_s) * self._camera.speed_mm_per_s

    def plc_id(self, at_s: float) -> str | None:
        report = self._report(at_s)
        if not report or self._camera.plc != "id":
            return None
        return report.belt.sheet_id or None

    def knows(self, at_s: float) -> bool:
        """Whether a sheet seen at this moment has the identity that the cutter will look for."""
        match self._camera.plc:
            case "none":
                return True
            case "position":
                return self._report(at_s) is not None
            case "id":
                return self.plc_id(at_s) is not None

    def _report(self, at_s: float) -> _Heard | None:
        return next((report for report in reversed(self._reports) if 0 <= at_s - report.at_s < _STALE_S), None)
