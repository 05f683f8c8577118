"""The cutter's end of each link, written from the integrator's page, and a dispatcher to try it against."""

import json
import shutil
import time
from datetime import UTC, datetime, timedelta

import ezdxf
import zmq
from asyncua import sync, ua

from line_service.controller.dispatch import Dispatcher
from line_service.cutter.jobs import make_job
from line_service.cutter.opcua import NAMESPACE
from line_service.domain.fitting import fitted_patches
from line_service.grading.planner import plan
from line_service.monitoring.metrics import Metrics
from line_service.store import jobs, pictures, sheets
from line_service.store.database import connect
from tests.helpers import wait_for
from tests.support.sheets import as_stored, defect, sheet_with

BELT = {"running": True, "speed_mm_per_s": 2000.0, "position_mm": 5.0, "sheet_id": "../7"}


class ZeromqCutter:
    def __init__(self, settings):
        self.socket, self.jobs, self.signals, self.confirmed = zmq.Context.instance().socket(zmq.DEALER), [], {}, set()
        self.socket.linger, self.socket.routing_id = 0, b"patcher"
        self.socket.connect(settings.cutter_endpoint("a"))

    def turn(self):
        self.socket.send_json({"type": "status", "belt": BELT})
        while self.socket.poll(5):
            header, *templates = self.socket.recv_multipart()
            if (message := json.loads(header))["type"] == "job":
                self.jobs.append((message, templates))
                self.socket.send_json({"type": "accepted", "sequence": message["sequence"]})
            elif message["type"] == "signals":
                self.signals = message
            else:
                self.confirmed.add(message["sequence"])
                self.problem = message["problem"]

    def report(self, report):
        self.socket.send_json({"type": "report", **report})

    def close(self):
        self.socket.close()


class FolderCutter:
    def __init__(self, settings):
        self.folder, self.jobs, self.signals, self.reported = settings.cutters["a"].folder, [], {}, set()

    def turn(self):
        (self.folder / "status.json").write_text(json.dumps({"beat": time.monotonic_ns(), "belt": BELT}), "utf-8-sig")
        for folder in sorted((self.folder / "jobs").iterdir()):
            job, drawing = json.loads((folder / "job.json").read_text()), ezdxf.readfile(folder / "job.dxf")
            assert drawing.header["$INSUNITS"] == 4
            assert [[list(at) for at in each.vertices()] for each in drawing.modelspace()][1:] == [
                p["outline_mm"] for p in job["punches"]
            ]
            self.jobs.append((job, [(folder / punch["template"]).read_bytes() for punch in job["punches"]]))
            shutil.rmtree(folder)
        self.signals = json.loads((self.folder / "signals.json").read_text())

    def report(self, report):
        self.reported.add(report["sequence"])
        (self.folder / "reports" / f"{report['sequence']}.json").write_text(json.dumps(report))

    @property
    def confirmed(self):
        return {number for number in self.reported if not (self.folder / "reports" / f"{number}.json").exists()}

    @property
    def problem(self):
        return "".join(file.read_text() for file in self.folder.glob("rejected/*/problem.txt"))

    def close(self):
        pass


class OpcuaCutter:
    def __init__(self, settings):
        self.client, self.jobs, self.signals, self.confirmed = sync.Client(settings.cutter_endpoint("a")), [], {}, set()
        self.client.connect()
        self.space = self.client.get_namespace_index(NAMESPACE)

    def __getitem__(self, name):
        return self.client.get_node(ua.NodeId(name, self.space)).read_value()

    def write(self, **values):
        for name, value in values.items():
            node = self.client.get_node(ua.NodeId(name, self.space))
            node.write_value(ua.Variant(value, node.read_data_type_as_variant_type()))

    def turn(self):
        self.write(
            BeltRunning=True,
            BeltSpeedMmPerS=2000.0,
            BeltPositionMm=5.0,
            SheetId="../7",
            PlcHeartbeat=time.monotonic_ns(),
        )
        if self["ResultValid"] and self["Sequence"] != self["Acknowledge"]:
            job = json.loads(self["ResultContent"])
            assert (self["ResultId"], self["PartId"], self["PunchXMm"]) == (
                job["sheet_id"],
                job["plc_id"],
                [p["head_mm"][0] for p in job["punches"]],
            )
            assert self["ExpiryTime"] == datetime.fromisoformat(job["expires_at"])
            self.jobs.append((job, self["Templates"]))
            self.write(Acknowledge=job["sequence"])
        self.signals = {"hold_infeed": self["HoldInfeed"], "void_through": self["VoidThrough"]}
        self.confirmed.add(self["ReportStored"])
        self.problem = self["ReportProblem"]

    def report(self, report):
        self.write(
            ReportResultId=report["sheet_id"],
            ReportState=report["state"],
            ReportPunched=report["punched"],
            ReportSequence=report["sequence"],
        )

    def close(self):
        self.client.disconnect()


class Bench:
    def __init__(self, settings, link, cutter, product):
        self.settings, self.link, self.cutter, self.product, self.signals = settings, link, cutter, product, (False, 0)
        self.database = connect(settings.data_dir, create=True)
        self.restart()

    def restart(self):
        self.metrics = Metrics(self.settings)
        self.dispatcher = Dispatcher(
            "a", self.settings.cutters["a"], self.link, self.database, self.settings.data_dir, self.metrics
        )
        self.dispatcher.recover(time.monotonic(), 30)

    def add(self, number, seconds=30, age=timedelta()):
        knots = [defect(n, "dead_knot", (300 * n, 300), 9, 9) for n in (1, 2)]
        planned = plan(*sheet_with(knots), self.product.recipe, self.product.patcher)
        patches = fitted_patches(planned.patches, {}, {1: "yes", 2: "yes"}, {})
        record = as_stored(
            planned,
            number,
            datetime.now(UTC) - age,
            f"../{number}",
            patches=patches,
            made_with=self.product.made_with(),
        )
        pictures.save(
            self.settings.data_dir,
            record.sheet_id,
            {f"template-{n}.png": bytes([n]) for n in (1, 2)},
            self.settings.store,
        )
        with self.database:
            job = make_job(record, sheets.add(self.database, record), self.product, True, 630)
            jobs.add(self.database, "a", job)
        self.dispatcher.add(job, time.monotonic() + seconds)
        return job

    def until(self, condition):
        wait_for(lambda: self.dispatcher.turn(time.monotonic(), *self.signals) or self.cutter.turn() or condition(), 20)

    @property
    def rejected(self):
        return self.metrics.registry.get_sample_value("veneer_cutter_rejections_total", {"cutter": "a"})

    def accepted_job(self, number=1):
        job = self.add(number)
        self.until(lambda: self.state(job) == "accepted")
        return job

    def state(self, job):
        return jobs.result(self.database, job.sequence)["state"]

    def report(self, job, state, punched, **changes):
        self.cutter.report(
            {"sequence": job.sequence, "sheet_id": job.sheet_id, "state": state, "punched": punched} | changes
        )
        self.until(lambda: job.sequence in self.cutter.confirmed)
