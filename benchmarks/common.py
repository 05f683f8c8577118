"""What the benchmarks share."""

import json
import sys
import tempfile
import time

import psutil
import torch

from camera.calibration.model import Calibration
from line_service.config.product import Product, ProductSettings
from line_service.inspection.cache import ModelCache
from line_service.inspection.inspector import Inspector
from models.runtime import best_device

VENEER = [sys.executable, "-P", "-m", "line_service"]


def veneer(*arguments):
    """The command's JSON, if it gives any, with the seconds that the whole process took and its peak memory."""
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as output:
        process, peak = psutil.Popen([*VENEER, *map(str, arguments)], stdout=output), 0
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        assert not process.returncode, arguments
        output.seek(0)
        said = json.loads(output.readlines()[-1]) if "--json" in arguments else {}
    return said | {"wall_s": time.perf_counter() - started, "peak_mb": peak / 1e6}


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
    models = ModelCache(blobs.__getitem__, best_device())
    models.warm_up(product)
    return Inspector(product, models)
