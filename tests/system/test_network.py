"""Listening beyond this machine, in network namespaces of the test's own making."""

import shutil
import subprocess
import sys

import pytest
from cryptography import x509
from fastapi.testclient import TestClient
from prometheus_client import CollectorRegistry

from line_service.config.settings import Settings
from line_service.monitoring.health import Health
from line_service.store.database import connect
from line_service.transport.keys import make_keys
from line_service.web.server import make_app
from tests.helpers import require, running, stored, wait_for

CONFIG = """
workers = 0
travel_s = 8
endpoint = "tcp://10.0.0.1:5555"
keys = "{keys}"
camera = {{ source = "simulator", belt = {{ sheets = 3, frame_px = 384 }} }}
cutters.cutter.simulated = {{}}
"""


@pytest.mark.parametrize(
    "line",
    [
        'endpoint = "tcp://0.0.0.0:5555"',
        'web.host = "0.0.0.0"',
        'cutters.a = { link = "opcua", endpoint = "opc.tcp://0.0.0.0:4840" }',
    ],
)
def test_without_keys_it_refuses_to_start(tmp_path, line):
    (tmp_path / "line.toml").write_text(f'camera.source = "simulator"\n{line}')
    done = subprocess.run(
        [sys.executable, "-m", "line_service", "controller", "--config", tmp_path / "line.toml"],
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert done.returncode == 2 and "needs keys" in done.stderr


def test_the_page_wants_its_password_or_its_own_name(tmp_path):
    password = make_keys(tmp_path / "keys")
    connect(tmp_path, create=True).close()

    def statuses(path, name, auths=(None,), **settings):
        app = make_app(Settings(data_dir=tmp_path, **settings), Health, CollectorRegistry())
        return [TestClient(app, base_url=f"http://{name}").get(path, auth=auth).status_code for auth in auths]

    keyed = {"keys": tmp_path / "keys", "auths": (None, ("a", "wrong"), ("a", password))}
    for path in "/history", "/metrics":
        assert statuses(path, "mill.test", web={"host": "0.0.0.0"}, **keyed) == [401, 401, 200]
    assert statuses("/history", "localhost:8750", **keyed) == [401, 401, 200]
    assert statuses("/metrics", "localhost:8750", **keyed) == [200, 200, 200]
    assert (statuses("/history", "mill.test"), statuses("/history", "localhost:8750")) == ([403], [200])
    assert password not in "".join(file.read_text("latin-1") for file in (tmp_path / "keys").rglob("*.*"))


def test_the_opcua_certificate_names_its_addresses_and_is_renewed_alone(veneer, tmp_path):
    def files():
        return {file.name: file.read_bytes() for file in tmp_path.rglob("*.*")}

    assert "neither" in veneer("keys", "--out", tmp_path, "--address", "opc.tcp://line:4840", status=2).err
    veneer("keys", "--out", tmp_path)
    before = files()
    veneer("keys", "--out", tmp_path, "--renew-opcua", "--address", "10.0.0.1", "--address", "line.mill.test")
    assert [name for name, content in files().items() if content != before[name]] == ["opcua.der"]
    certificate = x509.load_der_x509_certificate(files()["opcua.der"])
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert {"10.0.0.1", "line.mill.test", "urn:veneer-line:controller"} <= {str(name.value) for name in names}


def test_a_worker_joins_from_another_namespace_only_with_the_right_key(tmp_path):
    require(shutil.which("ip") and not subprocess.run(["unshare", "-rn", "true"]).returncode, "network namespaces")
    for name in "right", "wrong":
        make_keys(tmp_path / name)
        (tmp_path / f"{name}.toml").write_text(CONFIG.format(keys=name))
    shutil.copy(tmp_path / "right" / "server.key", tmp_path / "wrong")

    def hold(*before):
        holder = subprocess.Popen(
            [*before, "sh", "-c", "ip link set lo up; echo; exec cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        holder.stdout.readline()
        return holder, ["nsenter", "-t", str(holder.pid), "-U", "-n", "--preserve-credentials"]

    first, mill = hold("unshare", "-rn")
    second, office = hold(*mill, "unshare", "-n")
    with first, second:
        subprocess.run([*mill, *f"ip link add name va type veth peer name vb netns {second.pid}".split()], check=True)
        subprocess.run([*mill, "sh", "-ec", "ip addr add 10.0.0.1/24 dev va; ip link set dev va up"], check=True)
        subprocess.run([*office, "sh", "-ec", "ip addr add 10.0.0.2/24 dev vb; ip link set dev vb up"], check=True)
        with (
            running("run", "--config", tmp_path / "right.toml", before=mill),
            running("worker", "--config", tmp_path / "wrong.toml", before=office),
        ):
            with running("worker", "--config", tmp_path / "right.toml", before=office):
                wait_for(lambda: len(stored(tmp_path / "veneer-data")) == 3)
                ask = "import httpx; print(httpx.get('http://127.0.0.1:8750/metrics', trust_env=False).text)"
                metrics = subprocess.run([*mill, sys.executable, "-c", ask], capture_output=True, text=True).stdout
            assert "veneer_workers 1.0" in metrics
    assert "not_inspected" not in {record.outcome for record in stored(tmp_path / "veneer-data")}
