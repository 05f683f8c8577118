"""`veneer compare`: the LL-Net paper's experiments, and what became of each paper's claim."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from configs import UserError
from models.data.clear import ClearWood
from models.data.dataset import Dataset
from models.data.holes import SHAPES, Hole
from models.data.pictures import as_floats
from models.evaluation.fills import Picture, measure
from models.evaluation.html import Rows, write_report
from models.inpainting.registry import Inpainter
from models.inpainting.tiling import TILE_PX

Scores = dict[str, float]  # of one fill, by measure

_PERCENTS = 10, 20, 30, 40  # of a tile, where each range of hole sizes begins
_RANGE_PERCENT = 10
_SHOWN_PERCENTS = 10, 30
_MEASURES = "hole_psnr", "psnr", "ssim", "grain_error", "isnr", "ms"


class _Claim(NamedTuple):
    model: str
    rival: str  # that it beats
    measure: str
    lead: str  # in per cent, or just "ahead"


_CLAIMS = [
    _Claim("llnet", "lbam", "psnr", "+1.5%"),
    _Claim("llnet", "lbam", "ssim", "+0.6%"),
    _Claim("llnet", "ca", "psnr", "+23%"),
    _Claim("llnet", "ca", "ssim", "+7.9%"),
    _Claim("llnet", "gl", "psnr", "+48.6%"),
    _Claim("llnet", "gl", "ssim", "+14.2%"),
    _Claim("llnet", "llnet-d4", "psnr", "ahead"),
    _Claim("llnet", "llnet-d8", "psnr", "ahead"),
    _Claim("llnet", "llnet-d32", "psnr", "ahead"),
    _Claim("dual-shift", "shift-net", "psnr", "+3.6%"),
    _Claim("efif", "csa", "psnr", "ahead"),
    _Claim("bp", "diffusion", "isnr", "ahead"),
    _Claim("diffusion", "bp", "ms", "ahead"),
]


class _Trial(NamedTuple):
    truth: Picture
    hole: Hole
    groups: tuple[str, ...]  # the columns that its scores count in
    shown: bool  # in the report's pictures


def compare(models: Mapping[str, Inpainter], test: list[Dataset], tiles: int, note: str, out: Path) -> Rows:
    """Every model fills the same `tiles` holes of each shape and size. Writes a report, and returns its first table."""
    results: dict[str, dict[str, list[Scores]]] = {name: defaultdict(list) for name in models}  # by model and group
    gallery: dict[str, list[Picture]] = defaultdict(list)
    for trial in _trials(test, tiles):
        holed = trial.truth * ~trial.hole[..., None]
        pictures = {"truth": trial.truth, "hole": holed}
        for name, model in models.items():
            started_s = time.process_time()
            pictures[name] = model.fill(holed[None], trial.hole[None])[0]
            taken_ms = 1000 * (time.process_time() - started_s)
            scores = {"ms": taken_ms} | measure(pictures[name], trial.truth, trial.hole)
            for group in trial.groups:
                results[name][group].append(scores)
        if trial.shown:
            for name, picture in pictures.items():
                gallery[name].append(picture)

    tables = _tables(models, results)
    strips = [(name, _side_by_side(row)) for name, row in gallery.items()]
    write_report(out / "report.html", "Inpainting comparison", note, tables, {"Fills": strips})
    (out / "results.json").write_text(json.dumps(tables, indent=1))
    return tables["All holes"]


def _trials(test: list[Dataset], tiles: int) -> Iterator[_Trial]:
    rng = np.random.default_rng(0)
    woods = [ClearWood(data, TILE_PX, rng) for data in test]
    woods = [wood for wood in woods if len(wood)]
    if not woods:
        raise UserError(f"no test picture has {TILE_PX} × {TILE_PX} px of wood without a defect")
    for shape, draw_hole in SHAPES.items():
        for turn, least in enumerate(_PERCENTS, 1):
            most = least + _RANGE_PERCENT
            for number in range(tiles):
                wood = woods[(turn + number) % len(woods)]
                truth = as_floats(wood.draw())
                hole = draw_hole(rng, TILE_PX, rng.uniform(least, most) / 100)
                shown = number == 0 and least in _SHOWN_PERCENTS
                yield _Trial(truth, hole, ("all", shape, f"{least}-{most}%"), shown)


def _tables(models: Mapping[str, Inpainter], results: dict[str, dict[str, list[Scores]]]) -> dict[str, Rows]:
    overall = {name: groups["all"] for name, groups in results.items()}
    tables: dict[str, Rows] = {
        "All holes": {name: {"parameters": models[name].parameters, **_means(overall[name])} for name in models},
        "The papers' claims": judge_claims(overall),
    }
    for key in _MEASURES:
        table = {}
        for name, groups in results.items():
            table[name] = {group: _means(groups[group])[key] for group in sorted(groups)}
        tables[f"{key} by hole"] = table
    return tables


def _means(rows: list[Scores]) -> Scores:
    return {key: float(np.mean([row[key] for row in rows])) for key in rows[0]}


def _side_by_side(pictures: list[Picture]) -> NDArray[np.uint8]:
    return (np.hstack(pictures) * 255).round().astype(np.uint8)


def judge_claims(scores: Mapping[str, list[Scores]]) -> Rows:
    """A row for each claim whose two models are in `scores`, which holds each model's on the same tiles in order."""
    rows = {}
    for claim in _CLAIMS:
        if claim.model in scores and claim.rival in scores:
            ours = np.array([tile[claim.measure] for tile in scores[claim.model]])
            theirs = np.array([tile[claim.measure] for tile in scores[claim.rival]])
            rows[f"{claim.model} above {claim.rival} in {claim.measure}"] = _judge(claim, ours, theirs)
    return rows


def _judge(claim: _Claim, ours: NDArray[np.float64], theirs: NDArray[np.float64]) -> dict[str, str]:
    """A lead of under two standard errors, tile by tile, is no lead."""
    leads = ours - theirs
    lead = leads.mean()
    standard_error = leads.std() / len(leads) ** 0.5
    percent = 100 * lead / abs(theirs.mean())
    if abs(lead) <= 2 * standard_error:
        verdict = "no clear difference"
    elif lead < 0:
        verdict = "reversed"
    elif claim.lead == "ahead" or percent >= float(claim.lead.removesuffix("%")):
        verdict = "held"
    else:
        verdict = "ahead, by less"
    return {"claimed": claim.lead, "measured": f"{percent:+.2f}%", "verdict": verdict}
