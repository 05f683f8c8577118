"""The detector's two networks as one set of weights, and the settings that travel with them."""

from pydantic import PositiveFloat
from torch import Tensor, nn

from configs import Table
from models.bundle import Bundle
from models.detection.classifier import ClassifierNet
from models.detection.exemplars import ExemplarBank, ExemplarSettings
from models.detection.proposal import ProposalNet
from models.detection.tone import relative
from models.weights_io import load_weights


class ConfidenceFit(Table):
    """Fitted on validation data. The defaults take the look at its word."""

    naming: dict[str, float] = {}  # added to a kind's log chance before the likeliest is taken
    weights: tuple[float, ...] = (1, 0, 0, 0)  # of `Finding.evidence`, for the log odds of there being a defect
    offsets: dict[str, float] = {}  # and what each kind adds to them
    thresholds: dict[str, float] = {}  # the least chance of that for a call, by kind; 0.5 if not given


class DetectorSettings(Table):
    classes: list[str]  # the first is the background
    families: list[int]  # which of the scan's maps finds each class
    mm_per_px: PositiveFloat
    scan_threshold: float
    calibration: ConfidenceFit = ConfidenceFit()
    memory: ExemplarSettings = ExemplarSettings()


class DetectorNet(nn.Module):
    def __init__(self, settings: DetectorSettings) -> None:
        super().__init__()
        self.scan, self.look, self.memory = (
            ProposalNet(),
            ClassifierNet(len(settings.classes)),
            ExemplarBank(settings.memory),
        )

    @classmethod
    def load(cls, bundle: Bundle) -> tuple["DetectorNet", DetectorSettings]:
        settings = DetectorSettings.check(bundle.manifest.settings, "the detector's manifest")
        load_weights(network := cls(settings), bundle.weights)
        return network, settings


class WholeSheetProposalNet(nn.Module):
    """From (H, W, 3) bytes and the wood's colour to chances, so that a runtime is handed no large floats."""

    def __init__(self, scan: ProposalNet) -> None:
        super().__init__()
        self.scan = scan

    def forward(self, picture: Tensor, colour: Tensor) -> Tensor:
        logits: Tensor = self.scan(relative(picture, colour)[None].permute(0, 3, 1, 2))
        return logits[0].sigmoid()
