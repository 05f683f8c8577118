"""What the benchmarks share."""

import json
import os
import subprocess
import sys
import time

import torch

from camera.calibration.model import Calibration
from line_service.inspection.inspector import Inspector
from line_service.product import Product, ProductSettings
from models.runtime import best_device

VENEER = [sys.executable, "-P", "-m", "line_service"]


def veneer(*arguments, threads=None):
    """The command's JSON, if it gives any, with the seconds that the whole process took and its peak memory."""
    environment, started = os.environ | ({"OMP_NUM_THREADS": str(threads)} if threads else {}), time.perf_counter()
    with subprocess.Popen(
        [*VENEER, *map(str, arguments)], env=environment, stdout=subprocess.PIPE, text=True
    ) as process:
        lines = process.stdout.read().splitlines()
        _, status, usage = os.wait4(process.pid, 0)
    assert not status, arguments
    return (json.loads(lines[-1]) if "--json" in arguments else {}) | {
        "wall_s": time.perf_counter() - started,
        "peak_mb": usage.ru_maxrss / 1000,
    }


def seconds(work, repeats=5):
    """The median, after one run to warm up."""
    times = []
    for _ in range(repeats + 1):
        started = time.perf_counter()
        work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return sorted(times[1:])[repeats // 2]


def patch_all(mm_per_px=0.686):
    product, blobs = Product.build("benchmark", ProductSettings(recipe="patch-all"), Calibration(mm_per_px=mm_per_px))
    (inspector := Inspector(blobs.__getitem__, best_device())).prepare(product)
    return inspector, product
