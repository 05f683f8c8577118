"""What `veneer adapt` and fine-tuning gain on new wood, and what they forget."""

import tempfile
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import veneer
from camera.simulator.dataset import write_sample
from camera.simulator.scene import Setup, render
from line_service.retraining.adapt import good_wood
from models.bundle import Bundle
from models.data.dataset import Dataset, Sample, load
from models.data.pictures import encode_png, find_pictures, read_rgb
from models.detection.detector import Detector
from models.detection.region import frame_of
from models.evaluation.detection import summary
from models.runtime import best_device

KEPT = "f1", "recall", "recall_serious", "false_per_m2"


def scores(bundle, data):
    detector = Detector.load(Bundle.open(bundle, "detector"), best_device())
    return {
        key: value
        for key, value in summary(data, [detector.detect(s.picture, s.colour) for s in data.samples], 0.686).items()
        if key in KEPT
    }


def with_real_knots(wood, timber, rng):
    """Serious knots from the test boards, laid on the wood by their colour relative to their own board."""
    knots = [
        (s, label)
        for s in timber.samples
        for label in s.labels
        if timber.classes[label.kind] in ("dead_knot", "cracked_knot", "knot_hole")
    ]
    boxes = [
        (s, label, label.region.box.grown(10))
        for s, label in knots
        if 9 <= label.region.box.height <= 60 and label.region.box.width <= 60
    ]
    whole = [
        (s, label, box)
        for s, label, box in boxes
        if box.meet(frame_of(s.picture)) == box and np.percentile(s.picture[box.slices][:, [0, -1]].max(2), 5) > 60
    ]
    picture, mask, colour = (
        wood.astype(np.float32),
        np.zeros(wood.shape[:2], np.uint8),
        np.median(wood[::8, ::8], (0, 1)),
    )
    for top in range(20, len(wood) - 100, 120):
        for left in range(20, wood.shape[1] - 100, 120):
            sample, label, box = whole[rng.integers(len(whole))]
            place, own = (slice(top, top + box.height), slice(left, left + box.width)), label.region.seen_in(box)
            share = cv2.GaussianBlur(cv2.dilate(own.astype(np.float32), np.ones((7, 7))), (0, 0), 2)[..., None]
            picture[place] += share * (sample.picture[box.slices] / sample.colour * colour - picture[place])
            mask[place][own] = label.kind
    return Dataset(timber.classes, [Sample.of("placed", picture.clip(0, 255).astype(np.uint8), mask)])


def flecked_sheets(folder, seed, count):
    """A pale species with dark flecks in its good wood, as birch has. No training has seen it."""
    for index in range(count):
        scene, rng = (
            render(Setup.filling(512, species=("birch",), flaws_per_sheet=5), seed, index),
            np.random.default_rng([seed, index]),
        )
        flecks = np.zeros((512, 512), np.float32)
        for centre in rng.uniform(30, 480, (12, 2)):
            cv2.ellipse(
                flecks,
                (centre.tolist(), (rng.uniform(2, 4), rng.uniform(12, 40)), rng.normal(0, 3)),
                rng.uniform(0.5, 1),
                -1,
            )
        paler = 255 * (scene.picture / 255) ** 0.6 * (scene.picture.max(2, keepdims=True) > 45) + scene.picture * (
            scene.picture.max(2, keepdims=True) <= 45
        )
        scene.picture[:] = paler * (1 - cv2.GaussianBlur(flecks, (0, 0), 0.8)[..., None] * (0.35, 0.45, 0.5))
        write_sample(scene, folder, f"sheet{index}")


def run(options):
    shipped = Detector.load(Bundle.open("detector", "detector"), best_device())
    timber = load([options.data / "timber" / "test"], shipped.settings.classes)
    figures = {"shipped, on timber/test": scores("detector", timber)}
    with tempfile.TemporaryDirectory() as scratch:
        for file in find_pictures([options.data / "veneer" / "test"]):
            first, second = np.array_split(read_rgb(file), 2)
            (half := Path(scratch, "half.png")).write_bytes(encode_png(first))
            took = veneer("adapt", half, "--mm-per-px", 0.686, "--out", bundle := Path(scratch, file.stem))["wall_s"]
            wood = good_wood(np.ascontiguousarray(second), 0.686, shipped)
            clear, placed = (
                Dataset(timber.classes, [Sample.of("", wood, wood[..., 0] * 0)]),
                with_real_knots(wood, timber, np.random.default_rng(0)),
            )
            figures[f"adapted to {file.stem}"] = {
                "seconds": took,
                "m2": wood[..., 0].size * 0.686**2 / 1e6,
                "false calls per m2, before and after": [
                    scores(each, clear)["false_per_m2"] for each in ("detector", bundle)
                ],
                "placed knots found, before and after": [
                    scores(each, placed)["recall"] for each in ("detector", bundle)
                ],
                "timber/test": scores(bundle, timber),
            }
        flecked_sheets(Path(scratch, "train"), 903, 50)
        flecked_sheets(Path(scratch, "test"), 904, 100)
        veneer(
            "train",
            "detector",
            "--data",
            Path(scratch, "train"),
            "--out",
            bundle := Path(scratch, "tuned"),
            "--minutes",
            3,
        )
        pale = load([Path(scratch, "test")], timber.classes)
        figures["pale species, before and after fine-tuning"] = [scores(each, pale) for each in ("detector", bundle)]
        figures["fine-tuned, on timber/test"] = scores(bundle, timber)
        figures["training samples in 3 minutes"] = Bundle.open(bundle, "detector").manifest.history[-1]["samples"]
    return figures
