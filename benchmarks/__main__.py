"""python -m benchmarks --data DIR [NAME ...]: prints each benchmark's figures. Run it on an idle machine."""

import argparse
import importlib
import json
import os
from pathlib import Path

from line_service.runtime.tuning import keep_freed_memory, tune_process

NAMES = (
    "detection",
    "robustness",
    "species",
    "holding",
    "inpainting",
    "planning",
    "plugs",
    "line",
    "store",
    "interfaces",
    "learning",
    "faults",
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"By default, all of: {', '.join(NAMES)}")
parser.add_argument("--data", type=Path, required=True, help="The wood data: see docs/models.md")
parser.add_argument(
    "--yolo-python", help="A Python with Ultralytics, which is AGPL and so has an environment of its own"
)
options = parser.parse_args()
os.environ.setdefault("OMP_NUM_THREADS", "1")
tune_process()
keep_freed_memory()
for name in options.names or NAMES:
    print(f"# {name}", flush=True)
    for what, value in importlib.import_module(f"benchmarks.{name}").run(options).items():
        rounded = json.loads(json.dumps(value), parse_float=lambda text: float(f"{float(text):.4g}"))
        print(f"{what}: {json.dumps(rounded)}", flush=True)
