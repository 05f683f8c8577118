"""Clear veneer of species that no training has seen, at three sizes: is it left alone, and are knots on it found?"""

import cv2
import numpy as np

import line_service
from benchmarks.learning import with_real_knots
from camera.simulator.scene import DARK_BELT
from line_service.domain import kinds
from models.bundle import Bundle
from models.data.dataset import load
from models.data.pictures import find_pictures, read_rgb
from models.detection.detector import Detector
from models.detection.preprocessing import DetectorInput
from models.evaluation.detection import summary
from models.runtime import best_device


def figures(woods, knots, bundle="detector"):
    inspector = line_service.PictureInspector(mm_per_px=0.686, templates=False, detector=bundle)
    detector = Detector.load(Bundle.open(bundle, "detector"), best_device())
    timber = load([knots], detector.settings.classes)
    records, found = [], []
    for file in find_pictures([woods]):
        for zoom in 0.5, 0.75, 1:
            wood = cv2.resize(read_rgb(file), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
            on_belt = cv2.copyMakeBorder(wood, *[48] * 4, cv2.BORDER_CONSTANT, value=DARK_BELT)
            records.append(inspector.inspect(on_belt, f"{file.stem} at {zoom}").record)
            laid = with_real_knots(DetectorInput.of_whole(wood).picture, timber, np.random.default_rng(0))
            (sample,) = laid.samples
            found.append(summary(laid, [detector.detect(sample.picture, sample.colour)], 0.686)["recall"])
    calls = sum(defect.kind in {*kinds.KNOTS, kinds.CRACK} for record in records for defect in record.defects)
    return {
        "sheets": len(records),
        "knots and cracks called per m2": calls / sum(record.area_m2 for record in records),
        "punches": sum(len(record.patches) for record in records),
        "not clear": {each.sheet_id: f"{each.outcome}: {each.reason}" for each in records if each.outcome != "clear"},
        "laid knots found": np.mean(found),
    }


def run(options):
    return figures(options.data / "veneer" / "test", options.data / "timber" / "test")
