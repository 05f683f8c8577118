"""`veneer evaluate`: a detector's figures by class and size, its confusions, and its worst cases."""

from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.typing import NDArray

from models.data.dataset import Dataset
from models.detection.detector import Detector
from models.detection.region import frame_of
from models.evaluation.detection import SERIOUS, Case, Matches, match, passing, summary
from models.evaluation.html import Rows, write_report

_SIZES_MM = 3, 6, 10, 20, 40, np.inf
_CONFIDENCE_BINS = 5
_SHOWN = 24  # cases in each gallery
_SHOWN_SIDE_PX = 200
_SHOWN_CONTEXT_PX = 24
_OUTLINE_RGB = 0, 90, 255

Gallery = list[tuple[str, NDArray[np.uint8]]]  # captions and pictures


def evaluate(detector: Detector, data: Dataset, out: Path) -> dict[str, float]:
    """Writes the report to the file `out`, and returns its headline figures."""
    mm_per_px = detector.settings.mm_per_px
    calls = [detector.detect(sample.picture, sample.colour) for sample in data.samples]
    every = match(data, calls, mm_per_px)
    passed = match(data, passing(calls), mm_per_px)
    scores = summary(data, calls, mm_per_px)
    precisions = every.average_precisions()
    kinds = data.classes[1:]
    tables: dict[str, Rows] = {
        "At the detector's thresholds": {name: {"value": value} for name, value in scores.items()},
        "By class": {kind: _row(passed, kind, 0, np.inf) | {"AP50": precisions.get(kind, "")} for kind in kinds},
        "By length": {f"from {low} mm": _row(passed, None, low, high) for low, high in pairwise(_SIZES_MM)},
        "Labels (rows) and what they were called": _confusions(passed, kinds),
        "Confidence against how often a call is right": _reliability(every.calls),
    }
    curves = [("Boxes of the right class that overlap by half", _curves(every, list(precisions)))]
    galleries = {"Precision against recall": curves, **_worst_cases(passed)}
    note = f"{len(data.samples)} pictures, {passed.area_m2:.1f} m², {len(passed.labels)} labels."
    write_report(out, "Detector evaluation", note, tables, galleries)
    return scores


def _confusions(matches: Matches, kinds: list[str]) -> Rows:
    pairs = Counter((label.kind, label.other or "missed") for label in matches.labels)
    pairs.update(("no label", call.kind) for call in matches.calls if not call.other)
    table = {}
    for labelled in (*kinds, "no label"):
        table[labelled] = {called: pairs[labelled, called] or "" for called in (*kinds, "missed")}
    return table


def _worst_cases(matches: Matches) -> dict[str, Gallery]:
    missed = [label for label in matches.labels if not label.other]
    missed.sort(key=lambda case: (not case.serious, -case.region.area))
    false = [call for call in matches.calls if not call.other]
    false.sort(key=lambda case: (not case.serious, -case.confidence))
    found = [label for label in matches.labels if label.other and label.large]
    misnamed = [label for label in found if label.serious != (label.other in SERIOUS)]
    misnamed.sort(key=lambda case: -case.region.area)
    return {
        "Worst misses": _gallery(missed),
        "Worst false calls": _gallery(false),
        "Sound and unsound confused": _gallery(misnamed),
    }


def _row(matches: Matches, kind: str | None, low_mm: float, high_mm: float) -> dict[str, object]:
    """The figures for one kind, or with None for all, in a range of lengths."""

    def chosen(cases: list[Case]) -> list[Case]:
        return [case for case in cases if kind in (None, case.kind) and low_mm <= case.length_mm < high_mm]

    part = Matches(chosen(matches.labels), chosen(matches.calls), matches.area_m2)
    scores = part.scores()
    shares = {name: scores.get(name, "") for name in ("recall", "precision", "kind_accuracy")}
    return {"labels": len(part.labels), "calls": len(part.calls), **shares}


def _reliability(calls: list[Case]) -> Rows:
    bins = defaultdict(list)
    for call in calls:
        number = min(int(call.confidence * _CONFIDENCE_BINS), _CONFIDENCE_BINS - 1)
        bins[number].append(call)
    table = {}
    for number, cases in sorted(bins.items()):
        table[f"from {number / _CONFIDENCE_BINS:.1f}"] = {
            "calls": len(cases),
            "mean confidence": float(np.mean([case.confidence for case in cases])),
            "right": float(np.mean([case.other == case.kind for case in cases])),
        }
    return table


def _curves(matches: Matches, kinds: list[str]) -> NDArray[np.uint8]:
    figure = Figure((7, 4.5))
    axes = figure.add_subplot(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
    for kind in kinds:
        axes.plot(*matches.curve(kind), label=kind.replace("$", r"\$"))
    if kinds:
        axes.legend()
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]


def _gallery(cases: list[Case]) -> Gallery:
    return [(_caption(case), _close_up(case)) for case in cases[:_SHOWN]]


def _caption(case: Case) -> str:
    called = f", called {case.other}" if case.other else ""
    return f"{case.kind}, {case.length_mm:.0f} mm{called}: {case.sample.name}"


def _close_up(case: Case) -> NDArray[np.uint8]:
    picture = case.sample.picture
    box = case.region.box.grown(_SHOWN_CONTEXT_PX).meet(frame_of(picture))
    zoom = _SHOWN_SIDE_PX / max(box.width, box.height)
    crop = cv2.resize(picture[box.slices], None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    outline = (case.region.outline() - (box.left, box.top) + 0.5) * zoom
    cv2.polylines(crop, [outline.astype(np.int32)], True, _OUTLINE_RGB, 1, cv2.LINE_AA)
    return np.asarray(crop, np.uint8)
