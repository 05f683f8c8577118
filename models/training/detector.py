"""Trains a detector: the scan, then the look on the scan's own candidates, then the calibration."""

from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

import configs
from configs import UserError
from models.bundle import Bundle, Manifest
from models.data.dataset import Dataset, Sample
from models.data.transplant import with_transplants
from models.data.views import Views, decoys, examples
from models.detection.candidates import Candidate
from models.detection.classifier import FEATURES, VIEW_PX
from models.detection.detector import Detector
from models.detection.exemplars import ExemplarBank
from models.detection.layers import fold_norms
from models.detection.network import DetectorNet, DetectorSettings, WholeSheetProposalNet
from models.evaluation.detection import summary
from models.runtime import export_graph
from models.training.calibrate import calls, fit_confidence, fit_naming
from models.training.classifier import ClassifierTask
from models.training.proposal import ProposalStage, ProposalTask, families
from models.training.run import Run, Stage
from models.weights_io import dump_weights, load_weights

_REMEMBERED = 4000  # defects, for `adapt`
_DECOY_THRESHOLD = 0.08  # far below the line's: an unseen species fools the scan more than these do


class DetectorRecipe(configs.Table):
    minutes: PositiveFloat
    scan_share: float = Field(gt=0, lt=1)
    scan_threshold: float = Field(gt=0, lt=1)
    mm_per_px: PositiveFloat
    seed: int = 0
    scan: ProposalStage
    look: Stage

    @classmethod
    def load(cls, name: str | Path) -> "DetectorRecipe":
        """A recipe states only how it differs from the one that made the shipped detector."""
        base, own = (configs.read(configs.locate("training", each)) for each in ("detector", name))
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
    start, earlier = DetectorNet.load(base) if base else (None, None)
    kin = families(data, earlier.families if earlier else [])
    settings = DetectorSettings(
        classes=data.classes, families=kin, mm_per_px=recipe.mm_per_px, scan_threshold=recipe.scan_threshold
    )
    network = _carried_over(start, settings)

    seconds, shown = 60 * recipe.minutes, with_transplants(data, run.rng)
    task = ProposalTask(network.scan, shown, kin, recipe.scan, run.rng)
    samples = {"scan": run.train("scan", task, recipe.scan, seconds * recipe.scan_share)}
    # Below the line's threshold, since the scan errs less on wood that it was trained on.
    pool = examples(shown, kin, _proposer(network, settings, 0.6 * recipe.scan_threshold, run.device))
    false = decoys(data, _proposer(network, settings, _DECOY_THRESHOLD, run.device))
    naming = ClassifierTask(network.look, Views(data, pool, false, run.rng), recipe.look)
    samples["look"] = run.train("look", naming, recipe.look, seconds * (1 - recipe.scan_share))

    bundle = None
    if run.leads:
        settings = settings.model_copy(update={"calibration": earlier.calibration}) if earlier else settings
        bundle = finished(network, settings, [*history, entry | {"samples": samples}], data, val, run.device)
        bundle.save(out)
    run.finish()
    return bundle


def _proposer(
    network: DetectorNet, settings: DetectorSettings, threshold: float, device: torch.device
) -> Callable[[Sample], list[Candidate]]:
    detector = Detector(network, settings.model_copy(update={"scan_threshold": threshold}), {}, device)
    return lambda sample: detector.candidates(sample.picture, sample.colour)


def _carried_over(start: DetectorNet | None, settings: DetectorSettings) -> DetectorNet:
    network = DetectorNet(settings)
    for name, kept in start.state_dict().items() if start else ():
        if not name.startswith("memory."):  # its features will mean nothing once the look has changed
            network.state_dict()[name].view(-1)[: kept.numel()] = kept.view(
                -1
            )  # new classes add rows to the last layer
    return network


def finished(
    network: DetectorNet,
    settings: DetectorSettings,
    history: list[dict[str, Any]],
    data: Dataset,
    val: Dataset,
    device: torch.device,
) -> Bundle:
    """Exports the network, then calibrates and scores it just as the line will run it."""
    load_weights(exported := DetectorNet(settings), dump_weights(network))
    fold_norms(exported)
    graphs = {
        "scan": export_graph(
            WholeSheetProposalNet(exported.scan), (torch.zeros(64, 96, 3).byte(), torch.ones(3)), [(0, 1), ()]
        ),
        "look": export_graph(exported.look, (torch.zeros(2, 3, VIEW_PX, VIEW_PX), torch.zeros(2, 5)), [(0,), (0,)]),
    }
    detector, scores = Detector(exported, settings, graphs, device), {}
    if val.samples:
        # Boards differ in how their knots were named, so a few validation boards alone set the naming badly.
        more = Dataset(
            data.classes, [*val.samples, *data.samples[:: max(1, len(data.samples) // (2 * len(val.samples)))]]
        )
        settings = fit_naming(
            more, findings := [detector.findings(sample.picture, sample.colour) for sample in more.samples], settings
        )
        settings = fit_confidence(val, findings := findings[: len(val.samples)], settings)
        scores = summary(val, [calls(each, settings) for each in findings], settings.mm_per_px)
    # Wood that it was not trained on comes first: the look is unduly sure of the rest.
    defects = defect_features(detector, [*val.samples, *data.samples])
    network.memory = ExemplarBank.of(defects, defects[:0], 0)
    settings = settings.model_copy(update={"memory": network.memory.settings})
    return Bundle(
        Manifest(kind="detector", settings=settings.model_dump(), history=history, scores=scores),
        dump_weights(network),
        graphs,
    )


def defect_features(detector: Detector, samples: Iterable[Sample]) -> Tensor:
    """Of the detector's findings that lie on labels."""
    found = (
        torch.from_numpy(finding.features)
        for sample in samples
        if sample.labels
        for finding in detector.findings(sample.picture, sample.colour)
        if finding.real > 0.5
        and any(finding.region.overlap(label.region) > 0.3 * finding.region.area for label in sample.labels)
    )
    return torch.stack([torch.zeros(FEATURES), *islice(found, _REMEMBERED)])[1:]
