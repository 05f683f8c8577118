"""`veneer compare`: the LL-Net paper's experiments, and what became of each paper's claim."""

import json
import time
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from configs import UserError
from models.data.clear import ClearWood
from models.data.dataset import Dataset
from models.data.holes import SHAPES
from models.data.pictures import as_floats
from models.evaluation.fills import measure
from models.evaluation.html import Rows, write_report
from models.inpainting.registry import Inpainter
from models.inpainting.tiling import TILE_PX

_SHARES = 10, 20, 30, 40  # per cent; each range is ten wide
# Each paper's claim: a model, the one that it beats, in what, and by how much.
_CLAIMS = [
    ("llnet", "lbam", "psnr", "+1.5%"),
    ("llnet", "lbam", "ssim", "+0.6%"),
    ("llnet", "ca", "psnr", "+23%"),
    ("llnet", "ca", "ssim", "+7.9%"),
    ("llnet", "gl", "psnr", "+48.6%"),
    ("llnet", "gl", "ssim", "+14.2%"),
    *(("llnet", f"llnet-d{side}", "psnr", "ahead") for side in (4, 8, 32)),
    ("dual-shift", "shift-net", "psnr", "+3.6%"),
    ("efif", "csa", "psnr", "ahead"),
    ("bp", "diffusion", "isnr", "ahead"),
    ("diffusion", "bp", "ms", "ahead"),
]


def compare(models: Mapping[str, Inpainter], test: list[Dataset], tiles: int, note: str, out: Path) -> Rows:
    """Every model fills the same `tiles` holes of each shape and size."""
    rng = np.random.default_rng(0)
    if not (woods := [wood for data in test if (wood := ClearWood(data, TILE_PX, rng))]):
        raise UserError(f"no test picture has {TILE_PX} × {TILE_PX} px of wood without a defect")
    results: dict[str, dict[str, list[dict[str, float]]]] = {name: defaultdict(list) for name in models}
    grid: dict[str, list[NDArray[np.float32]]] = defaultdict(list)
    for shape, draw in SHAPES.items():
        for share in _SHARES:
            for number in range(tiles):
                truth = as_floats(woods[(number + share // 10) % len(woods)].draw())
                hole = draw(rng, TILE_PX, rng.uniform(share, share + 10) / 100)
                shown = {"truth": truth, "hole": truth * ~hole[..., None]}
                for name, model in models.items():
                    started = time.process_time()
                    shown[name] = model.fill(shown["hole"][None], hole[None])[0]
                    row = {"ms": 1000 * (time.process_time() - started)} | measure(shown[name], truth, hole)
                    for group in "all", shape, f"{share}-{share + 10}%":
                        results[name][group].append(row)
                for name, picture in shown.items() if not number and share in (10, 30) else ():
                    grid[name].append(picture)
    means = {
        name: {
            group: {key: float(np.mean([row[key] for row in rows])) for key in rows[0]}
            for group, rows in groups.items()
        }
        for name, groups in results.items()
    }
    tables: dict[str, Rows] = {
        "All holes": {name: {"parameters": models[name].parameters, **means[name]["all"]} for name in models}
    }
    tables["The papers' claims"] = _claims({name: groups["all"] for name, groups in results.items()})
    for key in "hole_psnr", "psnr", "ssim", "grain_error", "isnr", "ms":
        tables[f"{key} by hole"] = {
            name: {group: row[key] for group, row in sorted(groups.items())} for name, groups in means.items()
        }
    pictures = [(name, (np.hstack(row) * 255).round().astype(np.uint8)) for name, row in grid.items()]
    write_report(out / "report.html", "Inpainting comparison", note, tables, {"Fills": pictures})
    (out / "results.json").write_text(json.dumps(tables, indent=1))
    return tables["All holes"]


def _claims(rows: dict[str, list[dict[str, float]]]) -> Rows:
    """A lead of under two standard errors, tile by tile, is no lead."""
    claims = {}
    for model, rival, key, claimed in _CLAIMS:
        if model in rows and rival in rows:
            ours, theirs = (np.array([row[key] for row in rows[name]]) for name in (model, rival))
            lead, doubt = (ours - theirs).mean(), 2 * (ours - theirs).std() / len(ours) ** 0.5
            percent = 100 * lead / abs(theirs.mean())
            enough = claimed == "ahead" or percent >= float(claimed[:-1])
            verdict = (
                "no clear difference"
                if abs(lead) <= doubt
                else "reversed"
                if lead < 0
                else "held"
                if enough
                else "ahead, by less"
            )
            claims[f"{model} above {rival} in {key}"] = {
                "claimed": claimed,
                "measured": f"{percent:+.2f}%",
                "verdict": verdict,
            }
    return claims
