"""The tests' fault trial, for thousands of sheets."""

import tempfile
from pathlib import Path

from tests.support.fault_trial import Trial


def run(_):
    with tempfile.TemporaryDirectory() as folder:
        return Trial(Path(folder), seed=1, rate=5).run(faults=210, least_sheets=5000)
