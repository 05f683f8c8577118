"""The line as people run it."""

import json
import re
import signal
import subprocess
import time
from contextlib import contextmanager

import cv2
import numpy as np
import psutil
import zmq

from tests.helpers import VENEER, fetch, free_port, query, running, scene, stored, wait_for, with_speck


def test_the_demo_patches_sheets_from_a_folder(tmp_path, veneer):
    (tmp_path / "in").mkdir()
    for index in range(2):
        cv2.imwrite(str(tmp_path / "in" / f"{index}.png"), scene(index, flaws_per_sheet=10).picture[..., ::-1])
    data = tmp_path / ("a long name for a data folder " * 3)
    options = (
        "--images",
        tmp_path / "in",
        "--recipe",
        "patch-all",
        "--sheets",
        8,
        "--rate",
        0,
        "--workers",
        1,
        "--data-dir",
        data,
    )
    said = subprocess.run(
        [*VENEER, "demo", *map(str, options), "--port", str(free_port()), "--json"],
        capture_output=True,
        text=True,
        check=True,
    )
    summary = json.loads(said.stdout.splitlines()[-1])
    assert summary["outcomes"] == {"patch": 8} and summary["templates"] == summary["patches"]

    records = [json.loads(line) for line in veneer("records", "--data-dir", data).out.splitlines()]
    punches = [json.loads(line) for line in (data / "cutter" / "punches.jsonl").read_text().splitlines()]
    assert [(p["sheet_id"], p["patch_id"]) for p in punches] == [
        (r["sheet_id"], p["id"]) for r in records for p in r["patches"]
    ]
    assert all(r["simulated"] and r["job"]["state"] == "applied" and "lens_dirt" not in r["flags"] for r in records)
    assert cv2.imread(str(data / records[0]["patches"][0]["template"])).shape == (256, 256, 3)

    same, other = (
        veneer("regrade", "--data-dir", data, "--recipe", name, "--json").json for name in ("patch-all", "ps-1")
    )
    assert (
        same["then"]["punches"] == same["now"]["punches"] == len(punches)
        and other["then"]["sheets whose grade changes"] == 8
    )


def test_ctrl_c_leaves_no_process_and_a_second_controller_is_refused(tmp_path):
    with running("demo", "--data-dir", tmp_path, "--port", free_port(), "--workers", 1) as demo:
        wait_for(lambda: any(patch.plug for record in stored(tmp_path) for patch in record.patches))
        second = subprocess.run(
            [*VENEER, "controller", "--config", "demo"],
            env={"VENEER_DATA_DIR": str(tmp_path)},
            capture_output=True,
            text=True,
        )
        assert second.returncode == 2 and "another controller" in second.stderr
        children = psutil.Process(demo.pid).children(recursive=True)
        demo.send_signal(signal.SIGINT)
        assert demo.wait(15) == 0
    assert len(children) == 4 and not any(child.is_running() for child in children)
    assert "not_inspected" not in {record.outcome for record in stored(tmp_path)}


def real_camera_config(folder, camera, port, more=""):
    (config := folder / "line.toml").write_text(
        f"""travel_s = 8
        watchdog_s = 3
        web.port = {port}
        products.default.recipe = "patch-all"
        [camera]
        mm_per_px = 0.686
        silence_s = 2
        genicam = {{ cti = ["{camera.producer}"], serial = "SN_InterfaceA_1", trigger = "free" }}
        {more}"""
    )
    return config


def problems(port):
    return {
        line.split('"')[1]
        for line in fetch(f"http://127.0.0.1:{port}/metrics").splitlines()
        if line.startswith("veneer_problem") and line.endswith("1.0")
    }


def test_full_frames_from_the_gentl_producer_become_records_through_every_camera_fault(tmp_path, camera):
    port, data = free_port(), tmp_path / "veneer-data"
    config = real_camera_config(tmp_path, camera, port, "[cutters.cutter]\npunch = true\nsimulated = {}")

    def next_outcome(index, **how):
        count = len(stored(data))
        camera.serve(scene(index, 2048).picture, **how)
        return wait_for(lambda: stored(data)[count:])[-1]

    (camera.folder / "absent").touch()
    with running("run", "--config", config):
        wait_for(lambda: problems(port) == {"camera_fault"})
        (camera.folder / "absent").unlink()
        first = next_outcome(0)
        assert first.outcome == "patch" and abs(first.size_mm[0] - 1300) < 1 and not first.simulated
        assert next_outcome(1, incomplete=True).reason == "incomplete_frame"
        wait_for(lambda: '"camera_fault":"silence' in health(port))
        for index, (fault, problem) in enumerate([("fail", "camera_fault"), ("hang", "camera_down")], 2):
            with camera.fault(fault):
                wait_for(lambda problem=problem: problem in problems(port) and "silence" not in health(port))
            assert next_outcome(index).outcome != "not_inspected"
    assert len(query(data, "SELECT * FROM gaps")) >= 2


def health(port):
    try:
        return fetch(f"http://127.0.0.1:{port}/health")
    except OSError as error:
        return error.read().decode() if hasattr(error, "read") else ""


class Plc:
    """Names the sheet under the camera, and accepts every job."""

    def __init__(self, socket):
        self.socket, self.jobs = socket, {}

    def talk(self, sheet_id):
        self.socket.send_json({"type": "status", "belt": {"running": False, "sheet_id": sheet_id}})
        while self.socket.poll(20):
            if (message := json.loads(self.socket.recv_multipart()[0]))["type"] == "job":
                self.jobs[message["plc_id"]] = message
                self.socket.send_json({"type": "accepted", "sequence": message["sequence"]})
        return True

    def hold(self, sheet_id, seconds):
        until_s = time.monotonic() + seconds
        while time.monotonic() < until_s:
            self.talk(sheet_id)


@contextmanager
def line_with_plc(folder, camera, port):
    endpoint = f"ipc://{folder}/plc"
    config = real_camera_config(folder, camera, port, f'plc = "id"\n[cutters.cutter]\nendpoint = "{endpoint}"')
    with running("run", "--config", config) as run, zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        socket.linger = 0
        socket.connect(endpoint)
        plc = Plc(socket)
        wait_for(lambda: plc.talk("") and problems(port) == set() and "waiting" in health(port))
        yield run, plc


def test_a_frame_that_waited_never_gets_the_next_sheets_id(tmp_path, camera):
    data = tmp_path / "veneer-data"
    with line_with_plc(tmp_path, camera, free_port()) as (run, plc):
        process = next(child for child in psutil.Process(run.pid).children() if "camera" in child.cmdline())
        plc.hold("A", 0.3)
        process.suspend()
        camera.serve(scene(1).picture)
        plc.hold("A", 0.3)
        plc.hold("B", 0.55)
        process.resume()
        wait_for(lambda: plc.talk("B") and stored(data))
        camera.serve(scene(2).picture)
        wait_for(lambda: plc.talk("B") and plc.jobs)
    waited, following = stored(data)
    assert (waited.outcome, waited.reason, waited.identity.plc_id) == ("not_inspected", "unknown_age", None)
    assert {name: job["sheet_id"] for name, job in plc.jobs.items()} == {"B": following.sheet_id}


def test_a_plc_names_each_sheet_observing_sends_no_punch_and_lens_dirt_is_found(tmp_path, camera):
    port, data = free_port(), tmp_path / "veneer-data"
    with line_with_plc(tmp_path, camera, port) as (_, plc):
        talk, jobs = plc.talk, plc.jobs
        names = ["../../etc/<b>1", "B", "C", "D", "D"]
        for count, name in enumerate(names, 1):
            plc.hold(name, 0.3)
            picture = with_speck(scene(1, flaws_per_sheet=0).picture)
            camera.serve(np.ascontiguousarray(picture))
            wait_for(lambda name=name, count=count: talk(name) and len(stored(data)) == count)
        wait_for(lambda: talk("D") and len(jobs) == 4 and re.search("20[56] mm from the left", health(port)))
        assert "camera_fault" not in problems(port)  # the belt is stopped
    records = stored(data)
    assert [record.identity.plc_id for record in records] == names and records[-1].reason == "no_identity"
    assert [(len(record.patches), "lens_dirt" in record.flags) for record in records[:4]] == [(1, False)] * 2 + [
        (0, True)
    ] * 2
    assert all(job["observe"] and not job["punches"] for job in jobs.values()) and not list(tmp_path.rglob("*<b>*"))
