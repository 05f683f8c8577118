"""Trains a detector: the proposal network, then the classifier on its candidates, then the calibration."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from pydantic import Field, NonNegativeInt, PositiveFloat
from torch import Tensor

import configs
from configs import UserError
from models.bundle import Bundle, Manifest
from models.data.dataset import Dataset, Sample
from models.data.transplant import with_transplants
from models.data.views import Views, decoys, labelled_candidates
from models.detection.candidates import Candidate
from models.detection.classifier import FEATURES, GEOMETRY_VALUES, VIEW_PX
from models.detection.detector import Detector
from models.detection.exemplars import ExemplarBank
from models.detection.findings import Finding, to_detections
from models.detection.layers import fold_norms
from models.detection.network import CLASSIFIER_KEY, PROPOSAL_KEY, DetectorNet, DetectorSettings, WholeSheetProposalNet
from models.evaluation.detection import summary
from models.runtime import export_graph
from models.training.calibrate import fit_confidence, fit_naming
from models.training.classifier import ClassifierTask
from models.training.proposal import ProposalStage, ProposalTask, class_families
from models.training.run import Run, Stage
from models.weights_io import dump_weights, load_weights

_MOST_EXEMPLARS = 4000  # of defects, for `adapt`
_EXEMPLAR_CHANCE = 0.5  # the classifier must be surer than this of an exemplar
_EXEMPLAR_ON_LABEL = 0.3  # and more than this share of it must lie on a label
_TRAINING_THRESHOLD = 0.6  # of the line's, since the proposal network errs less on wood that it was trained on
_DECOY_THRESHOLD = 0.08  # far below the line's: an unseen species fools the proposal network more than these do


class DetectorRecipe(configs.Table):
    """How to train a detector. In its keys, `scan` is the proposal network and `look` is the classifier."""

    minutes: PositiveFloat
    scan_share: float = Field(gt=0, lt=1)  # of the minutes
    scan_threshold: float = Field(gt=0, lt=1)
    mm_per_px: PositiveFloat
    seed: NonNegativeInt = 0
    scan: ProposalStage
    look: Stage

    @classmethod
    def load(cls, name: str | Path) -> "DetectorRecipe":
        """A recipe states only how it differs from the one that made the shipped detector."""
        base = configs.read(configs.locate("training", "detector"))
        own = configs.read(configs.locate("training", name))
        return cls.check(configs.merged(base, own), name)


def train_detector(
    recipe: DetectorRecipe, data: Dataset, val: Dataset, base: Bundle | None, out: Path
) -> Bundle | None:
    """The classes of `data` begin with those of `base`. Only the leading process gets the bundle."""
    if not any(sample.labels for sample in data.samples):
        raise UserError("the training data holds no labelled defect")
    history = base.manifest.history if base else []
    entry = {"data": data.fingerprint(), "recipe": recipe.model_dump()}
    run = Run(out, [history, entry], recipe.seed)
    network, settings = _starting_point(recipe, data, base)
    samples = _train_networks(run, recipe, data, network, settings)

    bundle = None
    if run.leads:
        history = [*history, entry | {"samples": samples, "picture_checksums": data.packed_checksums()}]
        bundle = to_bundle(network, settings, history, data, val, run.device)
        bundle.save(out)
    run.finish()
    return bundle


def _starting_point(recipe: DetectorRecipe, data: Dataset, base: Bundle | None) -> tuple[DetectorNet, DetectorSettings]:
    """A network for the data's classes: fresh, or with the weights and calibration of `base`."""
    settings = DetectorSettings(
        classes=data.classes,
        families=class_families(data),
        mm_per_px=recipe.mm_per_px,
        scan_threshold=recipe.scan_threshold,
    )
    if not base:
        return DetectorNet(settings), settings

    base_network, base_settings = DetectorNet.load(base)
    families = base_settings.families + settings.families[len(base_settings.families) :]
    settings = settings.model_copy(update={"families": families, "calibration": base_settings.calibration})
    network = DetectorNet(settings)
    state = network.state_dict()
    for name, kept in base_network.state_dict().items():
        if name.startswith("memory."):  # its features will mean nothing once the classifier has changed
            continue
        flat = state[name].view(-1)
        flat[: kept.numel()] = kept.view(-1)  # new classes add rows to the last layer
    return network, settings


def _train_networks(
    run: Run, recipe: DetectorRecipe, data: Dataset, network: DetectorNet, settings: DetectorSettings
) -> dict[str, int]:
    """Returns how many samples each network saw."""
    seconds = 60 * recipe.minutes
    augmented = with_transplants(data, run.rng)
    proposal_task = ProposalTask(network.proposal, augmented, settings.families, recipe.scan, run.rng)
    proposal_samples = run.train(PROPOSAL_KEY, proposal_task, recipe.scan, seconds * recipe.scan_share)

    def proposer(threshold: float) -> Callable[[Sample], list[Candidate]]:
        detector = Detector(network, settings.model_copy(update={"scan_threshold": threshold}), {}, run.device)
        return lambda sample: detector.candidates(sample.picture, sample.colour)

    pool = labelled_candidates(augmented, settings.families, proposer(_TRAINING_THRESHOLD * recipe.scan_threshold))
    hard_negatives = decoys(data, proposer(_DECOY_THRESHOLD))
    classifier_task = ClassifierTask(network.classifier, Views(data, pool, hard_negatives, run.rng), recipe.look)
    classifier_samples = run.train(CLASSIFIER_KEY, classifier_task, recipe.look, seconds * (1 - recipe.scan_share))
    return {PROPOSAL_KEY: proposal_samples, CLASSIFIER_KEY: classifier_samples}


def to_bundle(
    network: DetectorNet,
    settings: DetectorSettings,
    history: list[dict[str, Any]],
    data: Dataset,
    val: Dataset,
    device: torch.device,
) -> Bundle:
    """Exports the network, then calibrates and scores it just as the line will run it."""
    exported = DetectorNet(settings)
    load_weights(exported, dump_weights(network))  # rounded as a bundle's weights are
    fold_norms(exported)
    graphs = _graphs(exported)
    detector = Detector(exported, settings, graphs, device)
    scores: dict[str, float] = {}
    if val.samples:
        settings, scores = _calibrated(detector, data, val)

    # Wood that it was not trained on comes first: the classifier is unduly sure of the rest.
    defects = defect_features(detector, [*val.samples, *data.samples])
    network.memory = ExemplarBank.of(defects, good_wood=torch.zeros(0, FEATURES), reach=0)
    settings = settings.model_copy(update={"memory": network.memory.settings})
    manifest = Manifest(kind="detector", settings=settings.model_dump(), history=history, scores=scores)
    return Bundle(manifest, dump_weights(network), graphs)


def _graphs(network: DetectorNet) -> dict[str, bytes]:
    picture = torch.zeros(64, 96, 3).byte()
    colour = torch.ones(3)
    views = torch.zeros(2, 3, VIEW_PX, VIEW_PX)
    geometry = torch.zeros(2, GEOMETRY_VALUES)
    return {
        PROPOSAL_KEY: export_graph(WholeSheetProposalNet(network.proposal), (picture, colour), free_axes=[(0, 1), ()]),
        CLASSIFIER_KEY: export_graph(network.classifier, (views, geometry), free_axes=[(0,), (0,)]),
    }


def _calibrated(detector: Detector, data: Dataset, val: Dataset) -> tuple[DetectorSettings, dict[str, float]]:
    """The detector's settings with a fitted calibration, and its scores with them on `val`."""
    # Boards differ in how their knots were named, so a few validation boards alone set the naming badly.
    step = max(1, len(data.samples) // (2 * len(val.samples)))
    naming_set = Dataset(data.classes, [*val.samples, *data.samples[::step]])
    findings = [detector.findings(sample.picture, sample.colour) for sample in naming_set.samples]
    settings = fit_naming(naming_set, findings, detector.settings)

    val_findings = findings[: len(val.samples)]
    settings = fit_confidence(val, val_findings, settings)
    calls = [to_detections(each, settings) for each in val_findings]
    return settings, summary(val, calls, settings.mm_per_px)


def defect_features(detector: Detector, samples: Iterable[Sample]) -> Tensor:
    """(N, FEATURES), of the detector's first findings that lie on labels."""
    findings = islice(_true_findings(detector, samples), _MOST_EXEMPLARS)
    features = [torch.from_numpy(finding.features) for finding in findings]
    return torch.stack(features) if features else torch.zeros(0, FEATURES)


def _true_findings(detector: Detector, samples: Iterable[Sample]) -> Iterator[Finding]:
    for sample in samples:
        if not sample.labels:
            continue
        for finding in detector.findings(sample.picture, sample.colour):
            shared_px = max(finding.region.overlap(label.region) for label in sample.labels)
            if finding.real > _EXEMPLAR_CHANCE and shared_px > _EXEMPLAR_ON_LABEL * finding.region.area:
                yield finding
