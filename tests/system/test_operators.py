"""What operators see: the page in a real browser, and the dashboards' queries on a real Prometheus."""

import json
import re
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import urlencode

import cv2
import yaml
from playwright.sync_api import expect

from tests.helpers import fetch, free_port, query, require, scene, stored, wait_for

DEPLOY = Path(__file__).parents[2] / "deploy"


def test_the_live_page_follows_the_line_and_loads_nothing_from_elsewhere(line, page, veneer, tmp_path):
    trouble = []
    page.on("request", lambda request: request.url.startswith(line.url) or trouble.append(request.url))
    page.on("response", lambda response: response.status < 400 or trouble.append(response.url))
    page.on("console", lambda message: trouble.append(message.text))
    page.goto(line.url)
    expect(page.locator("#status")).to_contain_text("No stock")
    cv2.imwrite(str(tmp_path / "strip.png"), scene(9, 1024, flaws_per_sheet=0).picture[..., ::-1])
    veneer("stock", "load", "A1", tmp_path / "strip.png", "--mm-per-px", 0.686, "--config", line.config)
    assert (
        "loaded before"
        in veneer(
            "stock", "load", "A2", tmp_path / "strip.png", "--mm-per-px", 0.686, "--config", line.config, status=2
        ).err
    )
    expect(page.locator("#status")).to_contain_text("RUNNING")
    for words in "Before", "Template", "Its plug", "Next free", "why not sound", "SIMULATED":
        expect(page.locator("#sheet")).to_contain_text(words)
    assert trouble == [] and re.search(r"A1 .* [1-9]\d* plugs", veneer("stock", "list", "--config", line.config).out)
    page.set_viewport_size({"width": 820, "height": 1180})
    assert page.evaluate("document.documentElement.scrollWidth") <= 820
    page.context.set_offline(True)
    expect(page.locator("#offline")).to_be_visible()


def test_search_flag_and_export(line, page, veneer, tmp_path):
    record = next(record for record in stored(line.data) if record.patches)
    page.goto(f"{line.url}/history")
    page.get_by_label("Sheet id").fill("' OR 1=1 --")
    page.get_by_role("button", name="Search").click()
    expect(page.locator("#found")).to_contain_text("No sheet matches")
    page.get_by_label("Sheet id").fill(record.sheet_id)
    page.get_by_role("button", name="Search").click()
    page.get_by_role("link", name=record.sheet_id).click()
    page.get_by_role("button", name="Missed defect").click()
    expect(page.locator("#sheet")).to_contain_text("Kept for retraining")

    veneer("dataset", "export", "--data-dir", line.data, "--out", tmp_path)
    coco = json.loads((tmp_path / "annotations" / "instances_default.json").read_text())
    assert [image["kept_because"] for image in coco["images"] if record.sheet_id in image["file_name"]] == [
        ["missed_defect"]
    ]
    assert veneer("evaluate", "--data", tmp_path, "--out", tmp_path / "r.html", "--json").json["recall"] > 0.7


def test_another_site_cannot_change_anything(line, page):
    class Site(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(f'<form method="post" action="{line.url}/cleared"><button>Win</button></form>'.encode())

    events = query(line.data, "SELECT * FROM events")
    with HTTPServer(("127.0.0.1", 0), Site) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{site.server_port}")
        page.get_by_role("button").click()
        expect(page.locator("body")).to_contain_text("Only this page")
        page.context.close()
        site.shutdown()
    assert query(line.data, "SELECT * FROM events") == events


def test_every_panel_has_data(line, tmp_path):
    require(shutil.which("prometheus"), "Prometheus")
    config = yaml.safe_load(
        (DEPLOY / "prometheus" / "prometheus.yml")
        .read_text()
        .replace("127.0.0.1:8750", line.url.removeprefix("http://"))
    )
    config |= {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(DEPLOY / "prometheus" / "alerts.yml")],
    }
    (tmp_path / "p.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    server = subprocess.Popen(
        [
            "prometheus",
            f"--config.file={tmp_path}/p.yml",
            f"--storage.tsdb.path={tmp_path}",
            f"--web.listen-address={address}",
        ]
    )

    def values(expression):
        found = json.loads(fetch(f"http://{address}/api/v1/query?{urlencode({'query': expression})}"))["data"]["result"]
        return [each for each in found if each["value"][1] != "NaN"]

    try:
        panels = [
            panel
            for file in (DEPLOY / "grafana" / "dashboards").glob("*.json")
            for panel in json.loads(file.read_text())["panels"]
        ]
        assert len(panels) > 20
        for expression in (target["expr"] for panel in panels for target in panel["targets"]):
            wait_for(lambda expression=expression: values(expression) or print(expression))
        names = {
            name
            for rule in yaml.safe_load((DEPLOY / "prometheus" / "alerts.yml").read_text())["groups"][0]["rules"]
            for name in re.findall(r"veneer_\w+", rule["expr"])
        }
        assert names and all(values(name) for name in names)
        targets = values("up == 1")
        assert len(targets) == 5
        for target in targets:
            subprocess.run(
                ["promtool", "check", "metrics"],
                input=fetch(f"http://{target['metric']['instance']}/metrics"),
                text=True,
                check=True,
            )
    finally:
        server.terminate()
        server.wait()


def test_a_product_changes_between_sheets_and_clearing_the_line_voids_open_jobs(line, page, veneer, tmp_path):
    page.goto(f"{line.url}/controls")
    page.get_by_role("button", name="Use <b>fine</b> & co").click()
    expect(page.locator("#log")).to_contain_text("Product changed to <b>fine</b> & co")
    wait_for(lambda: stored(line.data)[-1].made_with["recipe"] == "gost-3916-1")
    assert "not_inspected" not in {record.outcome for record in stored(line.data)}
    page.get_by_role("button", name="Line cleared").click()
    wait_for(lambda: query(line.data, "SELECT 1 FROM jobs WHERE state = 'voided'"))
    assert query(line.data, "SELECT DISTINCT cutter FROM jobs ORDER BY 1") == [("left",), ("right",)]

    page.goto(f"{line.url}/report")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    assert "Totals,sheets" in Path(download.value.path()).read_text()
    veneer("report", "--config", line.config, "--out", tmp_path / "report")
    assert "Totals" in next((tmp_path / "report").glob("*.html")).read_text()
    veneer("backup", "--data-dir", line.data, "--out", tmp_path / "copy")
    assert (copied := stored(tmp_path / "copy")) == stored(line.data)[: len(copied)] and copied
