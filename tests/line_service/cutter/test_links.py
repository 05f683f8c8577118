"""One suite for every link, each against a cutter's end written from the integrator's page."""

import asyncio
import json
import shutil
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import ezdxf
import jsonschema
import pytest
import zmq
from asyncua import Client, sync, ua

from line_service.config.settings import Settings
from line_service.controller.dispatch import Dispatcher
from line_service.cutter.folder import FolderLink
from line_service.cutter.jobs import make_job
from line_service.cutter.links import open_link
from line_service.cutter.opcua import NAMESPACE, OpcuaLink
from line_service.domain.fitting import fitted_patches
from line_service.domain.job import Job
from line_service.grading.planner import plan
from line_service.monitoring.metrics import Metrics
from line_service.simulation.cutter import CutterSimulator
from line_service.store import jobs, pictures, sheets
from line_service.store.database import connect
from line_service.transport.keys import OPCUA_URI, make_keys
from tests.helpers import free_port, wait_for
from tests.support.sheets import as_stored, defect, sheet_with

SCHEMA = json.loads((Path(__file__).parents[3] / "docs" / "job.schema.json").read_text())
BELT = {"running": True, "speed_mm_per_s": 2000.0, "position_mm": 5.0, "sheet_id": "../7"}


class ZeromqCutter:
    def __init__(self, settings):
        self.socket, self.jobs, self.signals, self.confirmed = zmq.Context.instance().socket(zmq.DEALER), [], {}, set()
        self.socket.linger = 0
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
        self.dispatcher = Dispatcher(
            "a", self.settings.cutters["a"], self.link, self.database, self.settings.data_dir, Metrics(self.settings)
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

    def state(self, job):
        return jobs.result(self.database, job.sequence)["state"]

    def report(self, job, state, punched, **changes):
        self.cutter.report(
            {"sequence": job.sequence, "sheet_id": job.sheet_id, "state": state, "punched": punched} | changes
        )
        self.until(lambda: job.sequence in self.cutter.confirmed)


@pytest.fixture(params=["zeromq", "folder", "opcua"])
def bench(request, tmp_path, inspector):
    endpoint = {"opcua": f"opc.tcp://127.0.0.1:{free_port()}"}.get(request.param)
    settings = Settings(
        data_dir=tmp_path,
        store={"free_gb": 0},
        cutters={"a": {"link": request.param, "folder": tmp_path / "hot", "endpoint": endpoint}},
    )
    end = {"zeromq": ZeromqCutter, "folder": FolderCutter, "opcua": OpcuaCutter}[request.param]
    with closing(open_link(settings, "a")) as link, closing(end(settings)) as cutter:
        yield Bench(settings, link, cutter, inspector.product)


def test_a_jobs_whole_life(bench):
    sent = [bench.add(number) for number in (1, 2, 3)]
    bench.until(lambda: bench.state(sent[2]) == "accepted" and len(bench.cutter.jobs) == 3)
    assert [(Job.model_validate(job), templates) for job, templates in bench.cutter.jobs] == [
        (job, [b"\1", b"\2"]) for job in sent
    ]
    jsonschema.validate(bench.cutter.jobs[0][0], SCHEMA)
    assert bench.dispatcher.belt[0].model_dump() == BELT

    bench.restart()
    bench.report(sent[0], "partial", [1])
    bench.report(sent[1], "applied", [1, 2], sheet_id="another sheet")
    assert jobs.result(bench.database, 1)["punched"] == [1] and bench.state(sent[1]) == "accepted"

    bench.signals, jammed, late = (True, 4), bench.add(4), bench.add(5, seconds=-1)
    bench.until(
        lambda: (bench.cutter.signals.get("hold_infeed"), bench.cutter.signals.get("void_through")) == (True, 4)
    )
    bench.report(sent[2], "voided", [])
    assert [bench.state(job) for job in (sent[2], jammed, late)] == ["voided", "voided", "expired"] and len(
        bench.cutter.jobs
    ) == 3


@pytest.mark.parametrize("age", [timedelta(days=3), timedelta(seconds=31), timedelta(days=-1)])
def test_a_restart_gives_no_job_a_fresh_deadline(bench, age):
    stale, fresh = bench.add(1, age=age), bench.add(2)
    bench.restart()
    bench.until(lambda: bench.state(fresh) == "accepted" and bench.cutter.jobs)
    assert [job["sequence"] for job, _ in bench.cutter.jobs] == [fresh.sequence]
    assert bench.state(stale) == "unknown"


@pytest.mark.parametrize("bench", ["opcua"], indirect=True)
def test_a_job_past_its_deadline_does_not_stay_valid(bench):
    bench.until(lambda: bench.dispatcher.alive(time.monotonic()))
    bench.add(1)
    bench.dispatcher.turn(time.monotonic(), False, 0)
    assert bench.cutter["ResultValid"]
    bench.dispatcher.turn(time.monotonic() + 31, False, 0)
    assert not bench.cutter["ResultValid"]


@pytest.mark.parametrize("bench", ["zeromq"], indirect=True)
def test_the_simulated_cutter_punches_no_job_past_its_expiry(bench):
    bench.cutter.close()
    old, new = bench.add(1, age=timedelta(seconds=631)), bench.add(2)
    simulator = CutterSimulator(bench.settings, "a")

    def running():
        bench.dispatcher.turn(time.monotonic(), False, 0)
        return bench.state(new) != "applied" and time.monotonic() < until_s

    until_s = time.monotonic() + 10
    simulator.run(SimpleNamespace(running=running))
    assert [bench.state(old), bench.state(new)] == ["expired", "applied"]
    assert old.sheet_id not in (bench.settings.data_dir / "cutter" / "punches.jsonl").read_text()


def test_a_hot_folder_never_gets_a_job_twice(tmp_path, inspector):
    settings = Settings(data_dir=tmp_path, cutters={"a": {"link": "folder", "folder": tmp_path / "hot"}})
    job = Bench(settings, link := open_link(settings, "a"), None, inspector.product).add(1)
    link.offer(job, {})
    shutil.rmtree(next((tmp_path / "hot" / "jobs").iterdir()))
    FolderLink(tmp_path / "hot").offer(job, {})  # the controller died before it stored the acceptance
    assert not list((tmp_path / "hot" / "jobs").iterdir())


def test_a_job_from_before_expiries_still_reads(tmp_path, inspector):
    settings = Settings(data_dir=tmp_path, cutters={"a": {}})
    written = Bench(settings, None, None, inspector.product).add(1).model_dump(mode="json", exclude={"expires_at"})
    jsonschema.validate(written, SCHEMA)
    assert Job.model_validate(written).expires_at is None


def test_the_published_schema_is_current(veneer):
    assert json.loads(veneer("schema").out) == SCHEMA


def test_a_secure_opcua_server_admits_only_listed_certificates(tmp_path):
    for name in "server", "plc", "stranger":
        make_keys(tmp_path / name)
    shutil.copy(tmp_path / "plc" / "opcua.der", tmp_path / "server" / "allowed")

    async def admitted(name):
        client = Client(endpoint)
        client.application_uri = OPCUA_URI
        try:
            if name:
                await client.set_security_string(
                    f"Basic256Sha256,SignAndEncrypt,{tmp_path / name}/opcua.der,{tmp_path / name}/opcua.pem"
                )
            async with client:
                return await client.get_node(ua.NodeId("ResultValid", 2)).read_value() is False
        except ua.UaError:
            return False

    with closing(OpcuaLink(endpoint := f"opc.tcp://127.0.0.1:{free_port()}", tmp_path / "server")):
        assert [asyncio.run(admitted(name)) for name in ("plc", "stranger", None)] == [True, False, False]
