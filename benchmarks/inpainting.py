"""`veneer inpaint` with each model and each peer on the test tiles, on one thread."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import veneer
from models.data.pictures import read_hole, read_rgb
from models.evaluation.fills import measure


def run(options):
    images, masks, figures = options.data / "tiles" / "images", options.data / "tiles" / "masks", {}
    for model in "llnet+grain", "patchmatch", "llnet", "residual", "dual-shift", "efif", "rough", "bp", "diffusion":
        with tempfile.TemporaryDirectory() as folder:
            timed = veneer("inpaint", images, masks, "--out", folder, "--model", model, "--json")
            rows = [
                measure(
                    *(read_rgb(path) / np.float32(255) for path in (file, images / file.name)),
                    read_hole(masks / file.name),
                )
                for file in Path(folder).iterdir()
            ]
        figures[model] = {
            key: float(np.mean([row[key] for row in rows])) for key in ("hole_psnr", "ssim", "grain_error")
        } | {"ms": 1000 * timed["seconds_per_image"]}
    return figures
