"""`veneer evaluate`: a detector's figures by class and size, its confusions, and its worst cases."""

from collections import Counter
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.typing import NDArray

from models.data.dataset import Dataset
from models.detection.detector import Detector
from models.detection.region import Box, frame_of
from models.evaluation.detection import SERIOUS, Case, Matches, match, summary
from models.evaluation.html import Rows, write_report

_SIZES_MM = 3, 6, 10, 20, 40, np.inf
_SHOWN = 24


def evaluate(detector: Detector, data: Dataset, out: Path) -> dict[str, float]:
    mm_per_px, calls = (
        detector.settings.mm_per_px,
        [detector.detect(sample.picture, sample.colour) for sample in data.samples],
    )
    every, passed = (
        match(data, calls, mm_per_px),
        match(data, ([c for c in each if c.passes] for each in calls), mm_per_px),
    )
    scores, precisions, kinds = summary(data, calls, mm_per_px), every.average_precisions(), data.classes[1:]
    pairs = Counter(
        [(label.kind, label.other or "missed") for label in passed.labels]
        + [("no label", c.kind) for c in passed.calls if not c.other]
    )
    tables: dict[str, Rows] = {
        "At the detector's thresholds": {name: {"value": value} for name, value in scores.items()},
        "By class": {kind: _row(passed, kind, 0, np.inf) | {"AP50": precisions.get(kind, "")} for kind in kinds},
        "By length": {f"from {low} mm": _row(passed, None, low, high) for low, high in pairwise(_SIZES_MM)},
        "Labels (rows) and what they were called": {
            a: {b: pairs[a, b] or "" for b in (*kinds, "missed")} for a in (*kinds, "no label")
        },
        "Confidence against how often a call is right": _reliability(every.calls),
    }
    misnamed = [
        label for label in passed.labels if label.other and label.large and label.serious != (label.other in SERIOUS)
    ]
    galleries = {
        "Precision against recall": [
            ("Boxes of the right class that overlap by half", _curves(every, list(precisions)))
        ],
        "Worst misses": _shown(
            sorted((c for c in passed.labels if not c.other), key=lambda c: (not c.serious, -c.region.area))
        ),
        "Worst false calls": _shown(
            sorted((c for c in passed.calls if not c.other), key=lambda c: (not c.serious, -c.confidence))
        ),
        "Sound and unsound confused": _shown(sorted(misnamed, key=lambda c: -c.region.area)),
    }
    write_report(
        out,
        "Detector evaluation",
        f"{len(data.samples)} pictures, {passed.area_m2:.1f} m², {len(passed.labels)} labels.",
        tables,
        galleries,
    )
    return scores


def _row(matches: Matches, kind: str | None, low_mm: float, high_mm: float) -> dict[str, object]:
    labels, calls = (
        [c for c in cases if kind in (None, c.kind) and low_mm <= c.length_mm < high_mm]
        for cases in (matches.labels, matches.calls)
    )
    scores = Matches(labels, calls, matches.area_m2).scores()
    return {"labels": len(labels), "calls": len(calls)} | {
        name: scores.get(name, "") for name in ("recall", "precision", "kind_accuracy")
    }


def _reliability(calls: list[Case]) -> Rows:
    bins = {f"from {low / 5:.1f}": [c for c in calls if min(int(c.confidence * 5), 4) == low] for low in range(5)}
    means = {
        name: np.mean([(c.confidence, c.other == c.kind) for c in cases], axis=0).tolist()
        for name, cases in bins.items()
        if cases
    }
    return {
        name: {"calls": len(bins[name]), "mean confidence": said, "right": right}
        for name, (said, right) in means.items()
    }


def _curves(matches: Matches, kinds: list[str]) -> NDArray[np.uint8]:
    axes = (figure := Figure((7, 4.5))).add_subplot(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
    for kind in kinds:
        axes.plot(*matches.curve(kind), label=kind.replace("$", r"\$"))
    if kinds:
        axes.legend()
    (canvas := FigureCanvasAgg(figure)).draw()
    return np.array(canvas.buffer_rgba())[..., :3]


def _shown(cases: list[Case]) -> list[tuple[str, NDArray[np.uint8]]]:
    pictures = []
    for case in cases[:_SHOWN]:
        box: Box = case.region.box.grown(24).meet(frame_of(case.sample.picture))
        zoom = 200 / max(box.width, box.height)
        crop = cv2.resize(case.sample.picture[box.slices], None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
        cv2.polylines(
            crop,
            [((case.region.outline() - box[:2] + 0.5) * zoom).astype(np.int32)],
            True,
            (0, 90, 255),
            1,
            cv2.LINE_AA,
        )
        caption = (
            f"{case.kind}, {case.length_mm:.0f} mm{f', called {case.other}' if case.other else ''}: {case.sample.name}"
        )
        pictures.append((caption, np.asarray(crop, np.uint8)))
    return pictures
