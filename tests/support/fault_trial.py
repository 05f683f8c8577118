"""Real processes under seeded faults, checked against the simulator's truth and the cutter's own log."""

import json
import os
import resource
import signal
import socket
import time
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
import shapely
import zmq

from camera.simulator.scene import render
from camera.sources.belt import PITCH_MM
from line_service.acquisition.sources import read_belt, simulator_setup
from line_service.config.settings import load_settings
from line_service.runtime.supervisor import Supervisor
from line_service.store import sheets
from line_service.store.database import connect

PROCESSES = "camera", "controller", "worker", "sim"
FAULTS = [
    *(f"{how} {process}" for how in ("kill", "freeze") for process in PROCESSES),
    *("lost_acknowledgement", "slow_cutter", "full_disk", "clock_jump", "poison", "out_of_memory", "bad_messages"),
]
CONFIG = """
data_dir = "data"
travel_s = 3
workers = 2
web.port = {port}
store = {{ pictures_gb = 0.02, free_gb = 0 }}
camera.source = "simulator"
camera.belt = {{ sheets_per_s = {rate}, frame_px = 384, flaws_per_sheet = 2, seed = {seed} }}
cutters.cutter = {{ punch = true, simulated = {{ taken_off_every = 23 }} }}
products.default.recipe = "patch-all"
"""


class Trial:
    def __init__(self, folder, seed, rate):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        (config := folder / "line.toml").write_text(CONFIG.format(port=port, rate=rate, seed=seed))
        self.folder, self.settings, self.rng = folder, load_settings(config), np.random.default_rng(seed)
        self.database, self.log = connect(self.settings.data_dir, create=True), (folder / "line.log").open("ab")
        with mock.patch.dict(os.environ, FAULTS=str(folder), PYTHONPATH=str(Path(__file__).parents[2])):
            self.supervisor = Supervisor(self.settings, str(config), self.log, "tests.support.faulty")
        for child in self.supervisor.children:  # any start order
            child.due_s = time.monotonic() + self.rng.uniform(0, 2)
        self.resumed_s, self.usage = {}, []

    def pass_time(self, seconds, until=lambda: False):
        end = time.monotonic() + seconds
        while time.monotonic() < end and not (result := until()):
            self.supervisor.tend()
            time.sleep(0.05)
        return time.monotonic() < end and result

    def process(self, kind):
        def alive():
            return [
                c.process
                for c in self.supervisor.children
                if c.name.startswith(kind) and c.process and c.process.poll() is None
            ]

        return self.rng.choice(self.pass_time(30, alive))

    def wait_for_work(self):
        """Seconds until a sheet passes the camera whose job a cutter then takes."""
        now = time.monotonic()
        belt = self.pass_time(90, lambda: read_belt(self.settings))
        first_id = f"{belt.run}-{(belt.latest(now) + 1) * PITCH_MM:010d}"
        query = """SELECT min(sheet_id) FROM sheets JOIN jobs USING (sequence)
            WHERE sheet_id >= ? AND state IN ('accepted', 'applied')"""
        found = self.pass_time(60, lambda: self.database.execute(query, [first_id]).fetchone()[0])
        return belt.passes_camera_s(int(found.partition("-")[2]) // PITCH_MM) - now if found else np.inf

    @contextmanager
    def fault(self, name):
        how, _, kind = name.partition(" ")
        if how == "kill":
            self.process(kind).kill()
            yield 0
        elif how == "freeze":
            (frozen := self.process(kind)).send_signal(signal.SIGSTOP)
            yield self.rng.choice([0.5, 2, 4, 7])
            frozen.send_signal(signal.SIGCONT)  # unless the watchdog has killed it
        elif how == "full_disk":
            limits = resource.prlimit(
                pid := self.process("controller").pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY)
            )
            yield self.rng.uniform(1, 5)
            resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)
        elif how == "bad_messages":
            self.send_rubbish()
            yield 0
        else:
            (self.folder / how).write_text("")
            yield self.rng.uniform(1.5, 3)
            (self.folder / how).unlink()

    def send_rubbish(self):
        rubbish = [
            [b""],
            [self.rng.bytes(999), b"x"],
            [b'{"type": "capture"}'],
            [b'{"type": "report", "sequence": 1, "sheet_id": "x", "state": "applied"}'],
        ]
        for endpoint, too_much in (
            (self.settings.controller_endpoint(), 201_000_000),
            (self.settings.cutter_endpoint("cutter"), 2_000_000),
        ):
            with zmq.Context() as context, context.socket(zmq.DEALER) as peer:
                peer.linger = 200
                peer.connect(endpoint)
                for message in [*rubbish, [bytes(too_much)]]:
                    peer.send_multipart(message, copy=False)
                self.pass_time(0.3)

    def note_usage(self):
        each = {kind: psutil.Process(self.process(kind).pid) for kind in PROCESSES}
        self.usage.append(
            {kind: (process.memory_info().rss / 1e6, process.num_fds()) for kind, process in each.items()}
        )

    def run(self, faults, least_sheets):
        try:
            self.wait_for_work()
            for name in np.concatenate([self.rng.permutation(FAULTS) for _ in range(-(-faults // len(FAULTS)))])[
                :faults
            ].tolist():
                self.pass_time(self.rng.uniform(0.1, 1))
                with self.fault(name) as seconds:
                    self.pass_time(seconds)
                self.resumed_s.setdefault(name, []).append(self.wait_for_work())
            # Faults restart the processes, which would hide a leak. So the last sheets pass undisturbed.
            calm_s, belt = least_sheets / self.settings.camera.belt.sheets_per_s, read_belt(self.settings)
            self.pass_time(max(5, calm_s / 40))
            self.note_usage()
            self.pass_time(max(1, calm_s / 6, belt.started_s + calm_s - time.monotonic()))
            self.note_usage()
            passed = belt.latest(time.monotonic() - 0.5) + 1
        finally:
            stopping = time.monotonic()
            self.supervisor.stop()
            self.log.close()
        return {"faults": faults, "seconds to stop": time.monotonic() - stopping, **self.audit(belt, passed)}

    def audit(self, belt, passed):
        with closing(self.database):
            records = [record for _, record in sheets.between(self.database)]
            gaps = self.database.execute("SELECT coalesce(after_mm, -1), before_mm FROM gaps").fetchall()
            states = dict(
                self.database.execute("SELECT sheet_id, state FROM sheets JOIN jobs USING (sequence)").fetchall()
            )
            confirmed = {
                tuple(row)
                for row in self.database.execute("SELECT sheet_id, patch_id FROM sheets JOIN punches USING (sequence)")
            }
        outcomes, by_id = (
            Counter(record.identity.position_mm for record in records),
            {record.sheet_id: record for record in records},
        )
        accounts = [
            outcomes[at] + any(after < at < before for after, before in gaps)
            for at in range(0, passed * PITCH_MM, PITCH_MM)
        ]
        punches = [
            json.loads(line) for line in (self.settings.data_dir / "cutter" / "punches.jsonl").read_text().splitlines()
        ]
        made = [(punch["sheet_id"], punch["patch_id"]) for punch in punches]
        misplaced = on_good_wood = 0
        for punch in punches:
            index, record = int(punch["sheet_id"].partition("-")[2]) // PITCH_MM, by_id.get(punch["sheet_id"])
            patch = record and next(
                (
                    each
                    for each in record.patches
                    if [each.id, *each.centre_mm] == [punch["patch_id"], *punch["centre_mm"]]
                ),
                None,
            )
            misplaced += not patch or (index + 1) % 23 == 0
            flaws = render(simulator_setup(self.settings.camera), self.settings.camera.belt.seed, index).flaws
            on_good_wood += bool(patch) and not any(
                shapely.Polygon(patch.outline_mm).intersects(shapely.LineString(flaw.outline_mm)) for flaw in flaws
            )
        return {
            "sheets": passed,
            "inspected": sum(record.outcome != "not_inspected" for record in records),
            "not inspected": dict(Counter(record.reason for record in records if record.outcome == "not_inspected")),
            "in gaps": sum(not outcomes[at] for at in range(0, passed * PITCH_MM, PITCH_MM)),
            "jobs": dict(Counter(states.values())),
            "punches": len(punches),
            "unaccounted": accounts.count(0),
            "accounted twice": sum(count > 1 for count in accounts),
            "repeated": len(made) - len(set(made)),
            "misplaced": misplaced,
            "on good wood": on_good_wood,
            "out of order": int(made != sorted(made) or list(outcomes) != sorted(outcomes)),
            "misreported": len(confirmed - set(made))
            + sum(states[each[0]] not in ("unknown", "accepted") for each in set(made) - confirmed),
            "worst seconds to resume": {name: max(times) for name, times in sorted(self.resumed_s.items())},
            "MB and open files, early and late": self.usage,
        }
