"""Accuracy on the test boards, and `veneer inspect` against YOLO11n and PatchMatch, on one thread."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import seconds, veneer
from line_service.domain.record import Record
from line_service.inspection.templates import drawn
from models.data.pictures import read_rgb
from models.inpainting.classical import patchmatch


def run(options):
    with tempfile.TemporaryDirectory() as folder:
        figures = {
            "timber/test": veneer(
                "evaluate", "--data", options.data / "timber" / "test", "--out", f"{folder}/r.html", "--json"
            )
        }
        inspect = (
            "inspect",
            options.data / "sheets" / "images",
            "--mm-per-px",
            0.686,
            "--out",
            folder,
            "--recipe",
            "patch-all",
            "--json",
        )
        figures["inspect --no-templates"], figures["inspect"] = veneer(*inspect, "--no-templates"), veneer(*inspect)
        records = [Record.model_validate_json(file.read_bytes()) for file in sorted(Path(folder).glob("*.json"))][1:]
        figures["seconds by stage"] = stages = {
            stage: np.mean([each.seconds[stage] for each in records]) for stage in records[0].seconds
        }
        figures["patches a sheet"] = np.mean([len(record.patches) for record in records])
        if options.yolo_python:
            said = subprocess.run(
                [options.yolo_python, "-P", Path(__file__).with_name("yolo.py")],
                capture_output=True,
                text=True,
                check=True,
            )
            figures["YOLO11n"] = runtimes = json.loads(said.stdout.splitlines()[-1])
            tiles = [
                (
                    read_rgb(Path(folder, p.template)),
                    drawn([p.outline_mm], np.array(p.template_mm_to_px)).astype(np.uint8),
                )
                for r in records
                for p in r.patches
            ]
            figures["PatchMatch a sheet"] = filling = sum(
                seconds(lambda tile=tile: patchmatch(*tile), 1) for tile in tiles
            ) / len(records)
            yolo = min(runtimes.values())
            figures["times as fast"] = {
                "detect": yolo / stages["detect"],
                "inspect --no-templates": yolo / figures["inspect --no-templates"]["seconds_per_sheet"],
                "inspect": (yolo + filling) / figures["inspect"]["seconds_per_sheet"],
            }
    return figures
