import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from line_service.monitoring.health import ADVICE
from tests.helpers import require

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


def test_alerts_pass_their_unit_tests_and_each_has_a_runbook_entry():
    require(shutil.which("promtool"), "promtool")
    subprocess.run(["promtool", "check", "config", "prometheus.yml"], cwd=DEPLOY / "prometheus", check=True)
    subprocess.run(["promtool", "test", "rules", "alerts.test.yml"], cwd=DEPLOY / "prometheus", check=True)
    rules = yaml.safe_load((DEPLOY / "prometheus" / "alerts.yml").read_text())["groups"][0]["rules"]
    runbook, tested = (
        (ROOT / "docs" / "runbook.md").read_text(),
        (DEPLOY / "prometheus" / "alerts.test.yml").read_text(),
    )
    for rule in rules:
        assert rule["annotations"]["runbook"] == f"docs/runbook.md#{rule['alert'].lower()}"
        assert f"## {rule['alert']}\n" in runbook and rule["alert"] in tested
    assert all(any(problem in rule["expr"] for rule in rules) for problem in ADVICE.keys() - {"controller_stuck"})


def test_the_units_are_valid(tmp_path):
    require(shutil.which("systemd-analyze"), "systemd-analyze")
    shutil.copytree(DEPLOY / "systemd", tmp_path, dirs_exist_ok=True)
    for unit in tmp_path.glob("*.service"):
        unit.write_text(unit.read_text().replace("/opt/veneer/bin", str(Path(sys.executable).parent)))
    names = [str(unit).replace("@", "@1") for unit in tmp_path.iterdir() if unit.is_file()]
    done = subprocess.run(
        ["systemd-analyze", "verify", "--recursive-errors=no", *names], capture_output=True, text=True
    )
    assert len(names) == 4 and (done.returncode, done.stderr) == (0, "")


def test_compose_is_valid_and_has_no_default_password():
    require(compose := shutil.which("docker-compose"), "docker-compose")
    refused, accepted = (
        subprocess.run([compose, "config"], cwd=DEPLOY, env=env, capture_output=True, text=True)
        for env in ({}, {"GRAFANA_PASSWORD": "x"})
    )
    assert "GRAFANA_PASSWORD" in refused.stderr and refused.returncode and not accepted.returncode
    mounts = [
        volume
        for service in yaml.safe_load(accepted.stdout)["services"].values()
        for volume in service.get("volumes", [])
    ]
    assert all(Path(mount["source"]).exists() for mount in mounts if mount["type"] == "bind")
    copied = re.findall(r"^COPY (?!--from)(.+) \S+$", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)
    assert copied and all((ROOT / name).exists() for names in copied for name in names.split())
