"""The page's queries and a shift's report on a million sheets, and what one sheet costs the controller."""

import tempfile
import time
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import numpy as np
from fastapi.testclient import TestClient
from prometheus_client import CollectorRegistry

from benchmarks.common import seconds
from line_service.config.dies import Patcher
from line_service.config.recipe import Recipe
from line_service.config.settings import Settings
from line_service.grading.planner import plan
from line_service.monitoring.health import Health
from line_service.store import pictures, sheets
from line_service.store.database import connect
from line_service.web.server import make_app
from tests.support.sheets import as_stored, random_sheet

START = datetime(2027, 1, 1, tzinfo=UTC).timestamp()
FILL = f"""
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000000)
    INSERT INTO sheets SELECT i, 'r-' || i, 'P' || i, {START} + i / 1.43, iif(i % 3, 'patch', 'clear'), 'at_target',
        iif(i % 5, 'II', 'III'), iif(i % 7, 'I', 'II'), 1.69, 3 * (i % 3 > 0), 0 FROM n;
    INSERT INTO jobs SELECT sequence, 'cutter', 'applied', '', NULL FROM sheets;
    INSERT INTO punches SELECT sequence, column1, 'die ' || column1 FROM sheets, (VALUES (1), (2), (3)) WHERE planned;
    INSERT INTO defects SELECT sequence, 'crack', abs(random() % 99) / 99.0, abs(random() % 99) / 99.0 FROM sheets;
    INSERT INTO pictures SELECT sequence, 800000, 0 FROM sheets WHERE sequence > 975000;
"""
PAGES = (
    "/now?sheet=true",
    "/sheets/1000001",
    "/history",
    "/history?outcome=reject",
    "/history?grade=II&until=2027-01-03T00:00",
    "/history?id=P77&outcome=patch",
    "/report?day=2027-01-03",
)


def run(_):
    record, numbers = (
        plan(*random_sheet(np.random.default_rng(0), 30), Recipe.load("patch-all"), Patcher.load("ovals")),
        count(),
    )
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(data_dir=Path(folder))
        (database := connect(settings.data_dir, create=True)).executescript(f"BEGIN; {FILL} COMMIT;")

        def commit():
            with database:
                sheets.add(database, as_stored(record, next(numbers), datetime.now(UTC)))

        figures = {
            "ms to commit a record": 1000 * seconds(commit, 99),
            "ms to check the pictures' quota": 1000
            * seconds(lambda: pictures.prune(database, settings.data_dir, settings.store)),
        }
        client = TestClient(
            make_app(settings, lambda: Health(time.monotonic()), CollectorRegistry()), base_url="http://localhost"
        )
        return figures | {
            f"ms for {page}": 1000 * seconds(lambda page=page: client.get(page).raise_for_status()) for page in PAGES
        }
