"""The detector: propose candidates, classify and outline each, merge the pieces, and call the defects."""

import math
from collections.abc import Mapping

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from models.bundle import Bundle
from models.detection.candidates import Candidate, propose
from models.detection.classifier import box_geometry, view, window_around
from models.detection.findings import Detection, Finding, merge_findings, to_detections
from models.detection.layers import fold_norms
from models.detection.network import CLASSIFIER_KEY, PROPOSAL_KEY, DetectorNet, DetectorSettings, WholeSheetProposalNet
from models.detection.proposal import CELL_PX, MULTIPLE_PX
from models.detection.region import Box, Region, components, frame_of
from models.detection.tone import reference_colour
from models.runtime import runner

_BATCH = 32
_HOPELESS = 0.93  # a chance of being background at which a candidate is not worth outlining
_MASK_LEVEL = 0.45
_FAINT_MASK_LEVEL = 0.6  # of the mask's peak, where that is lower: a hairline crack is never half of a cell


class Detector:
    """Takes (H, W, 3) RGB pictures at `settings.mm_per_px`, with the grain running down and anything but wood dark."""

    def __init__(
        self, network: DetectorNet, settings: DetectorSettings, graphs: Mapping[str, bytes], device: torch.device
    ) -> None:
        self.settings = settings
        self._device = device
        self._exemplars = network.memory.to(device)
        self._run_proposal = runner(WholeSheetProposalNet(network.proposal), graphs.get(PROPOSAL_KEY), device)
        self._run_classifier = runner(network.classifier, graphs.get(CLASSIFIER_KEY), device)

    @classmethod
    def load(cls, bundle: Bundle, device: torch.device, graphs: bool = True) -> "Detector":
        """Without `graphs`, it runs in torch even where onnxruntime would be faster."""
        network, settings = DetectorNet.load(bundle)
        fold_norms(network)
        return cls(network, settings, bundle.graphs if graphs else {}, device)

    def detect(self, picture: NDArray[np.uint8], colour: NDArray[np.float32] | None = None) -> list[Detection]:
        """Every call, likeliest first, with those below their threshold. `colour` is the wood's, if already known."""
        return to_detections(self.findings(picture, colour), self.settings)

    def findings(self, picture: NDArray[np.uint8], colour: NDArray[np.float32] | None = None) -> list[Finding]:
        """What both networks make of the picture, before any calibration of confidence."""
        frame = frame_of(picture)
        pixels, tone = self._upload(picture, colour)
        candidates = self._propose(pixels, tone, frame)
        findings = []
        for start in range(0, len(candidates), _BATCH):
            findings += self._classify(candidates[start : start + _BATCH], pixels, tone, frame)
        return merge_findings(findings, self.settings)

    def candidates(self, picture: NDArray[np.uint8], colour: NDArray[np.float32]) -> list[Candidate]:
        """The first stage alone."""
        pixels, tone = self._upload(picture, colour)
        return self._propose(pixels, tone, frame_of(picture))

    def _upload(self, picture: NDArray[np.uint8], colour: NDArray[np.float32] | None) -> tuple[Tensor, Tensor]:
        """The picture, padded with plain wood to a size that the proposal network takes, and the wood's colour."""
        if colour is None:
            colour = reference_colour(picture)
        rows = _padding_px(picture.shape[0])
        columns = _padding_px(picture.shape[1])
        if rows or columns:
            picture = cv2.copyMakeBorder(picture, 0, rows, 0, columns, cv2.BORDER_CONSTANT, value=colour.tolist())
        pixels = torch.from_numpy(np.ascontiguousarray(picture)).to(self._device)
        tone = torch.from_numpy(colour).to(self._device)
        return pixels, tone

    def _propose(self, pixels: Tensor, tone: Tensor, frame: Box) -> list[Candidate]:
        (padded_chances,) = self._run_proposal(pixels, tone)
        rows = math.ceil(frame.height / CELL_PX)
        columns = math.ceil(frame.width / CELL_PX)
        chances = padded_chances[:, :rows, :columns].cpu().numpy()
        return propose(chances, self.settings.scan_threshold)

    def _classify(self, candidates: list[Candidate], pixels: Tensor, tone: Tensor, frame: Box) -> list[Finding]:
        views = torch.stack([view(pixels, tone, window_around(each.box)) for each in candidates])
        geometry = torch.tensor([box_geometry(each.box, each.family) for each in candidates], device=self._device)
        class_logits, mask_logits, embeddings = self._run_classifier(views.permute(0, 3, 1, 2), geometry)
        chances = class_logits.softmax(1).cpu().numpy()
        masks = mask_logits[:, 0].sigmoid().cpu().numpy()
        features = embeddings.cpu().numpy()
        good_wood = self._exemplars.like_good_wood(embeddings).cpu().numpy()

        findings = []
        for index, candidate in enumerate(candidates):
            worth_outlining = chances[index, 0] < _HOPELESS and not good_wood[index]
            if not worth_outlining:
                continue
            finding = _outlined(frame, candidate, chances[index], masks[index], features[index])
            if finding:
                findings.append(finding)
        return findings


def _padding_px(side_px: int) -> int:
    """What takes a side to a multiple of `MULTIPLE_PX`, and to at least two of them."""
    to_least = 2 * MULTIPLE_PX - side_px
    to_multiple = -side_px % MULTIPLE_PX
    return max(to_least, to_multiple)


def _outlined(
    frame: Box,
    candidate: Candidate,
    chances: NDArray[np.float32],
    mask: NDArray[np.float32],
    features: NDArray[np.float32],
) -> Finding | None:
    """The largest part of the classifier's mask, back in the picture's pixels."""
    window = window_around(candidate.box)
    seen = window.meet(frame)
    full_size = cv2.resize(mask, (window.width, window.height))
    share = full_size[seen.within(window).slices]
    level = min(_MASK_LEVEL, _FAINT_MASK_LEVEL * float(share.max()))
    parts = components(share > level, seen.left, seen.top)
    if not parts:
        return None
    region: Region = max(parts, key=lambda part: part.area)
    crispness = float(np.square(share).sum() / share.sum())
    return Finding(region, chances, candidate.peak, crispness, features)
