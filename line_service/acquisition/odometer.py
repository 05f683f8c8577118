"""Where the belt was at a given moment, and which sheet the PLC said was under the camera."""

from collections import deque

from line_service.messages import BeltState
from line_service.settings import CameraSettings

_STALE_S = 1.5


class Odometer:
    def __init__(self, camera: CameraSettings) -> None:
        self._camera, self._zero_s = camera, 0.0
        self._reports: deque[tuple[float, BeltState]] = deque(maxlen=200)

    def hear(self, belt: BeltState, at_s: float) -> None:
        self._reports.append((at_s, belt))

    def running(self, at_s: float) -> bool | None:
        """None when no PLC says."""
        report = self._report(at_s)
        return report[1].running if report else None

    def position_mm(self, at_s: float) -> float:
        """By the PLC's last report and speed, or else by the stated speed."""
        if self._camera.plc == "position" and (report := self._report(at_s)):
            return report[1].position_mm + report[1].running * report[1].speed_mm_per_s * (at_s - report[0])
        self._zero_s = self._zero_s or at_s
        return (at_s - self._zero_s) * self._camera.speed_mm_per_s

    def plc_id(self, at_s: float) -> str | None:
        report = self._report(at_s)
        return report[1].sheet_id or None if report and self._camera.plc == "id" else None

    def knows(self, at_s: float) -> bool:
        """Whether a sheet seen at this moment has the identity that the cutter will look for."""
        return self._camera.plc == "none" or bool(
            self._report(at_s) if self._camera.plc == "position" else self.plc_id(at_s)
        )

    def _report(self, at_s: float) -> tuple[float, BeltState] | None:
        return next((report for report in reversed(self._reports) if 0 <= at_s - report[0] < _STALE_S), None)
