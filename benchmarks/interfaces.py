"""Each command on small, usual and tenfold inputs from the simulator: time and memory should grow as the job does."""

import tempfile
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import seconds, veneer
from camera.simulator.grain import SPECIES
from camera.simulator.scene import Setup, render
from models.data.dataset import load


def run(options):
    figures = {"seconds for --help": seconds(lambda: veneer("--help"))}
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "out")
        for side in 512, 2048, 6480:
            (sheets := Path(scratch, str(side))).mkdir()
            for index in range(3):
                picture = render(
                    Setup.filling(side, species=tuple(SPECIES), flaws_per_sheet=20 * (side / 2048) ** 2), 902, index
                ).picture
                cv2.imwrite(str(sheets / f"{index}.bmp"), picture[..., ::-1])
            figures[f"inspect, {side} px"] = veneer(
                "inspect", sheets, "--mm-per-px", 0.686, "--out", out, "--recipe", "patch-all", "--json"
            )
        for side in 256, 810, 2560:
            rows, columns = np.ogrid[:side, :side]
            cv2.imwrite(f"{scratch}/wood.png", picture[500:, 500:][:side, :side])
            cv2.imwrite(f"{scratch}/hole.png", ((rows % 256 > 150) & (columns % 256 > 150)).astype(np.uint8))
            figures[f"inpaint, {side} px"] = veneer(
                "inpaint", f"{scratch}/wood.png", f"{scratch}/hole.png", "--out", out, "--json"
            )
    for split in "test", "train":
        figures[f"seconds to import timber/{split}"] = seconds(
            lambda split=split: load([options.data / "timber" / split]), 1
        )
    return figures
