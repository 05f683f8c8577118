"""The whole first step on the test boards as other lines would see them, and on simulated holes and splits."""

from dataclasses import replace

import cv2
import numpy as np
import shapely

from benchmarks.common import patch_all
from camera.geometry import apply_affine
from camera.simulator.flaws import OPEN_KINDS
from camera.simulator.grain import SPECIES
from camera.simulator.scene import BACKLIGHT, DARK_BELT, Setup, render
from line_service.domain.record import Record
from line_service.inspection.stitching import Picture
from models.data.dataset import load
from models.detection.findings import Detection
from models.detection.region import components
from models.evaluation.detection import match

# Each change to a picture, and the scale that results.
CHANGES = {
    "as it is": (lambda p: p, 0.686),
    "grain across": (cv2.transpose, 0.686),
    "exposure -30%": (lambda p: cv2.convertScaleAbs(p, alpha=0.7), 0.686),
    "exposure +30%": (lambda p: cv2.convertScaleAbs(p, alpha=1.3), 0.686),
    "blue cast": (lambda p: cv2.transform(p, np.diag([0.85, 1, 1.2])), 0.686),
    "monochrome": (lambda p: cv2.cvtColor(cv2.cvtColor(p, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB), 0.686),
    "0.4 mm/px": (lambda p: cv2.resize(p, None, fx=0.686 / 0.4, fy=0.686 / 0.4, interpolation=cv2.INTER_CUBIC), 0.4),
    "1.0 mm/px": (lambda p: cv2.resize(p, None, fx=0.686, fy=0.686, interpolation=cv2.INTER_AREA), 1.0),
}


def calls_of(record, shape, zoom, across):
    calls = []
    for defect in record.defects:
        points = (apply_affine(np.array(record.mm_to_px), defect.outline_mm) + 0.5) * zoom - 0.5
        mask = cv2.fillPoly(np.zeros(shape, np.uint8), [points[:, :: -1 if across else 1].round().astype(np.int32)], 1)
        calls += [Detection(defect.kind, defect.confidence, region, True) for region in components(mask > 0)[:1]]
    return calls


def openings(belt):
    inspector, found, errors = patch_all(), [], []
    for index in range(60):
        scene = render(replace(Setup.filling(1024, species=tuple(SPECIES), flaws_per_sheet=20), belt=belt), 901, index)
        record = inspector.plan(Picture(scene.picture), whole=True)
        for flaw in (flaw for flaw in scene.flaws if flaw.kind in OPEN_KINDS):
            truth = shapely.Polygon(flaw.outline_mm).buffer(0)
            own = [
                d
                for d in record.defects
                if d.kind in OPEN_KINDS
                and shapely.Polygon(d.outline_mm).buffer(0).intersection(truth).area > 0.5 * truth.area
            ]
            found.append(bool(own))
            if own and flaw.kind == "crack":
                errors.append(
                    [
                        own[0].length_mm - np.ptp(flaw.outline_mm[:, 1]),
                        own[0].width_mm - 2 * shapely.maximum_inscribed_circle(truth, 0.05).length,
                    ]
                )
    return {
        "count": len(found),
        "found": np.mean(found),
        "splits' mean error in length and width, mm": np.abs(errors).mean(0).tolist(),
    }


def run(options):
    data, figures = load([options.data / "timber" / "test"]), {}
    for name, (change, mm_per_px) in CHANGES.items():
        inspector = patch_all(mm_per_px)
        records = [
            Record.of(inspector.plan(Picture(change(sample.picture)), whole=False), sheet_id="")
            for sample in data.samples
        ]
        calls = [
            calls_of(record, sample.shape, mm_per_px / 0.686, name == "grain across")
            for record, sample in zip(records, data.samples, strict=True)
        ]
        figures[name] = {
            "f1": match(data, calls, 0.686).scores()["f1"],
            "not inspected": sum(record.outcome == "not_inspected" for record in records),
        }
    return figures | {"openings on a dark belt": openings(DARK_BELT), "openings over a backlight": openings(BACKLIGHT)}
