"""One suite for every link, each against a cutter's end written from the integrator's page."""

import asyncio
import json
import shutil
import time
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import jsonschema
import pytest
from asyncua import Client, ua

from line_service.config.settings import Settings
from line_service.cutter.folder import FolderLink
from line_service.cutter.links import open_link
from line_service.cutter.opcua import OpcuaLink
from line_service.domain.job import Job
from line_service.simulation.cutter import CutterSimulator
from line_service.store import jobs
from line_service.transport.keys import OPCUA_URI, make_keys
from tests.helpers import free_port
from tests.support.cutters import BELT, Bench

SCHEMA = json.loads((Path(__file__).parents[3] / "docs" / "job.schema.json").read_text())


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
