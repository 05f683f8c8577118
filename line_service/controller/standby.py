"""What runs in the controller's place once the store is lost. A restart would mend nothing, and hide the cause."""

import time

import structlog

from line_service.config.settings import Settings
from line_service.monitoring.health import Health, Problem
from line_service.monitoring.metrics import Metrics
from line_service.runtime.service import Service

_TURN_S = 0.1

log = structlog.get_logger()


class Standby:
    """Shows the fault until the line is stopped. It opens no link, so each cutter finds the controller silent."""

    def __init__(self, settings: Settings, cause: str) -> None:
        self.metrics = Metrics(settings)
        self._problem = Problem("store_lost", cause)

    @property
    def health(self) -> Health:
        return Health(at_s=time.monotonic(), problems=[self._problem])

    def run(self, service: Service) -> None:
        log.error("store_lost", why=self._problem.detail)
        while service.running():
            self.metrics.problems_checked(self.health)
            time.sleep(_TURN_S)
