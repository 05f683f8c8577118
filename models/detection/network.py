"""The detector's two networks as one set of weights, and the settings that travel with them."""

from typing import Self, cast

from pydantic import PositiveFloat, model_validator
from torch import Tensor, nn

from configs import Table, UserError
from models.bundle import Bundle
from models.detection.classifier import ClassifierNet
from models.detection.exemplars import ExemplarBank, ExemplarSettings
from models.detection.proposal import ProposalNet
from models.detection.tone import relative
from models.weights_io import load_weights

# What the two networks are called in everything stored: weights, graph files, checkpoints and training history.
PROPOSAL_KEY = "scan"
CLASSIFIER_KEY = "look"


class ConfidenceFit(Table):
    """Fitted on validation data. The defaults take the classifier at its word."""

    naming: dict[str, float] = {}  # added to a kind's log chance before the likeliest is taken
    weights: tuple[float, float, float, float] = (1, 0, 0, 0)  # of `Finding.evidence`, for the log odds of a defect
    offsets: dict[str, float] = {}  # and what each kind adds to them
    thresholds: dict[str, float] = {}  # the least chance of that for a call, by kind; 0.5 if not given


class DetectorSettings(Table):
    """The `settings` of a detector's manifest."""

    classes: list[str]  # the first is the background
    families: list[int]  # which of the proposal network's maps finds each class
    mm_per_px: PositiveFloat
    scan_threshold: float  # the probability at which the proposal network hands a place to the classifier
    calibration: ConfidenceFit = ConfidenceFit()
    memory: ExemplarSettings = ExemplarSettings()

    @model_validator(mode="after")
    def _a_family_for_each_class(self) -> Self:
        if len(self.families) != len(self.classes):
            raise UserError(f"there are {len(self.classes)} classes, but {len(self.families)} families")
        return self


class DetectorNet(nn.Module):
    """Holds all that a detector's weights file does: both networks, and the exemplars. `Detector` runs them."""

    def __init__(self, settings: DetectorSettings) -> None:
        super().__init__()
        self.add_module(PROPOSAL_KEY, ProposalNet())
        self.add_module(CLASSIFIER_KEY, ClassifierNet(len(settings.classes)))
        self.memory = ExemplarBank(settings.memory)

    @property
    def proposal(self) -> ProposalNet:
        return cast(ProposalNet, self.get_submodule(PROPOSAL_KEY))

    @property
    def classifier(self) -> ClassifierNet:
        return cast(ClassifierNet, self.get_submodule(CLASSIFIER_KEY))

    @classmethod
    def load(cls, bundle: Bundle) -> tuple["DetectorNet", DetectorSettings]:
        settings = DetectorSettings.check(bundle.manifest.settings, f"the manifest of {bundle.source}")
        network = cls(settings)
        load_weights(network, bundle.weights, bundle.source)
        return network, settings


class WholeSheetProposalNet(nn.Module):
    """The proposal network with its preprocessing inside, so that a runtime is handed no large floats.

    Takes (H, W, 3) bytes and the wood's colour (3,). Gives probabilities (families, H / 4, W / 4).
    """

    def __init__(self, proposal: ProposalNet) -> None:
        super().__init__()
        self.proposal = proposal

    def forward(self, picture: Tensor, colour: Tensor) -> Tensor:
        batch = relative(picture, colour)[None].permute(0, 3, 1, 2)
        logits: Tensor = self.proposal(batch)
        return logits[0].sigmoid()
