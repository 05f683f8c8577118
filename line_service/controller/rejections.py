"""Counts, keeps and shows what a cutter said that could not be taken as it stood."""

import math
from collections import deque

import structlog

from line_service.cutter.protocol import Envelope
from line_service.monitoring.metrics import Metrics
from line_service.store import state
from line_service.store.database import Database

_REMEMBERED = 256  # a cutter repeats itself, and each repeat is counted but not written again
_SHOWN_S = 60
_LONGEST_PROBLEM = 300

log = structlog.get_logger()


class Rejections:
    """One cutter's."""

    def __init__(self, cutter: str, database: Database, metrics: Metrics) -> None:
        self._cutter = cutter
        self._database = database
        self._metrics = metrics
        self._written: deque[int] = deque(maxlen=_REMEMBERED)
        self._latest = ""
        self._latest_s = -math.inf

    def note(self, envelope: Envelope, problem: str, now_s: float) -> None:
        """Returns only once the report's text is stored, since the answer lets the cutter forget it."""
        problem = problem[:_LONGEST_PROBLEM]
        if (key := hash((problem, envelope.text))) not in self._written:
            with self._database:
                state.log_event(self._database, f"Cutter {self._cutter}, not taken: {problem} {envelope.text}".strip())
            self._written.append(key)
            log.warning("cutter_message_rejected", cutter=self._cutter, sequence=envelope.sequence, why=problem)
        self._metrics.cutter_rejections.labels(self._cutter).inc()
        self._latest = f"{self._cutter}, {problem}"
        self._latest_s = now_s

    def recent(self, now_s: float) -> str:
        return self._latest if now_s - self._latest_s < _SHOWN_S else ""
