import json
import os
import shutil
import socket
import struct
import subprocess
import sys
import time
import urllib.request
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2
import genicam
import numpy as np
import pytest
from harvesters.util.pfnc import dict_by_names

from camera.simulator.scene import Setup, render
from line_service.store import sheets
from line_service.store.database import connect

SIMULATOR = Path(genicam.__file__).with_name("TLSimu.cti")
VENEER = [sys.executable, "-P", "-m", "line_service"]


class Result(NamedTuple):
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out.splitlines()[-1])


def require(present, what):
    """CI installs everything, so there a missing tool is a failure."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def wait_for(condition, seconds=60):
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        try:
            if found := condition():
                return found
        except (OSError, ValueError):  # not listening, or no store, yet
            pass
        time.sleep(0.05)
    raise AssertionError(f"still not so after {seconds} s: {condition()}")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def fetch(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5) as response:
        return response.read().decode()


def scene(index=0, frame_px=640, **changes):
    return render(Setup.filling(frame_px, **{"flaws_per_sheet": 5} | changes), 77, index)


def with_speck(picture):
    """Something soft and brown at (300, 200), as dirt on the lens looks."""
    cover = cv2.GaussianBlur(cv2.circle(np.zeros(picture.shape[:2], np.float32), (300, 200), 11, 1, -1), (0, 0), 1.5)
    return (picture * (1 - cover[..., None] * (0.68, 0.74, 0.76))).astype(np.uint8)


def stored(data_dir):
    with closing(connect(data_dir)) as database:
        return [record for _, record in sheets.between(database)]


def query(data_dir, sql):
    with closing(connect(data_dir)) as database:
        return [tuple(row) for row in database.execute(sql)]


@contextmanager
def running(*arguments, before=()):
    process = subprocess.Popen([*before, *VENEER, *map(str, arguments)], env=os.environ | {"OMP_NUM_THREADS": "1"})
    try:
        yield process
    finally:
        process.terminate()
        process.wait(15)


class TestCamera:
    """The real GenTL simulator, made to serve pictures and faults by `camera/producer.c`."""

    __test__ = False

    def __init__(self, producer, folder):
        self.producer, self.folder, self.count = producer, folder, 0

    @staticmethod
    def build(folder):
        require(shutil.which("gcc") and SIMULATOR.exists(), "gcc and genicam 1.5.0")
        source, built = Path(__file__).parent / "camera" / "producer.c", folder / "test.cti"
        linking = [
            f"-L{SIMULATOR.parent}",
            "-Wl,--no-as-needed,-Bsymbolic",
            "-l:TLSimu.cti",
            f"-Wl,-rpath,{SIMULATOR.parent}",
        ]
        subprocess.run(["gcc", "-shared", "-fPIC", "-o", built, source, *linking], check=True)
        return built

    def serve(self, picture, pixel_format="RGB8", data=None, padding=0, frame_id=None, incomplete=False):
        self.count += 1
        height, width = picture.shape[:2]
        lines = np.pad((picture if data is None else data).reshape(height, -1).view(np.uint8), ((0, 0), (0, padding)))
        facts = dict_by_names[pixel_format], width, height, padding, frame_id or self.count, incomplete
        (partial := self.folder / "partial").write_bytes(struct.pack("6Q", *facts) + lines.tobytes())
        partial.rename(self.folder / f"{self.count:06}.frame")

    @contextmanager
    def fault(self, name):
        (self.folder / name).touch()
        yield
        (self.folder / name).unlink()
