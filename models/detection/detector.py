"""The detector: scan, look, join and call."""

from collections.abc import Mapping

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from models.bundle import Bundle
from models.detection.candidates import Candidate, propose
from models.detection.classifier import box_geometry, view, window_around
from models.detection.findings import Detection, Finding, called, joined
from models.detection.layers import fold_norms
from models.detection.network import DetectorNet, DetectorSettings, WholeSheetProposalNet
from models.detection.proposal import CELL_PX, MULTIPLE_PX
from models.detection.region import Box, Region, components, frame_of
from models.detection.tone import reference_colour
from models.runtime import runner

_BATCH = 32
_HOPELESS = 0.93  # a chance of being background at which a candidate is not worth outlining


class Detector:
    """Takes RGB pictures at `settings.mm_per_px`, with the grain running down and anything but wood dark."""

    def __init__(
        self, network: DetectorNet, settings: DetectorSettings, graphs: Mapping[str, bytes], device: torch.device
    ) -> None:
        self.settings, self._device, self._memory = settings, device, network.memory.to(device)
        self._scan = runner(WholeSheetProposalNet(network.scan), graphs.get("scan"), device)
        self._look = runner(network.look, graphs.get("look"), device)

    @classmethod
    def load(cls, bundle: Bundle, device: torch.device, graphs: bool = True) -> "Detector":
        network, settings = DetectorNet.load(bundle)
        fold_norms(network)
        return cls(network, settings, bundle.graphs if graphs else {}, device)

    def detect(self, picture: NDArray[np.uint8], colour: NDArray[np.float32] | None = None) -> list[Detection]:
        """Every call, likeliest first, with those below their threshold. `colour` is the wood's, if already known."""
        calls = [called(finding, self.settings) for finding in self.findings(picture, colour)]
        return sorted(calls, key=lambda call: -call.confidence)

    def findings(self, picture: NDArray[np.uint8], colour: NDArray[np.float32] | None = None) -> list[Finding]:
        pixels, tone = self._upload(picture, colour)
        candidates, findings = self._candidates(pixels, tone, frame_of(picture)), []
        for start in range(0, len(candidates), _BATCH):
            findings += self._look_at(candidates[start : start + _BATCH], pixels, tone, frame_of(picture))
        return joined(findings, self.settings)

    def candidates(self, picture: NDArray[np.uint8], colour: NDArray[np.float32]) -> list[Candidate]:
        return self._candidates(*self._upload(picture, colour), frame_of(picture))

    def _upload(self, picture: NDArray[np.uint8], colour: NDArray[np.float32] | None) -> tuple[Tensor, Tensor]:
        colour = reference_colour(picture) if colour is None else colour
        rows, columns = (max(2 * MULTIPLE_PX - side, -side % MULTIPLE_PX) for side in picture.shape[:2])
        padded = (
            cv2.copyMakeBorder(picture, 0, rows, 0, columns, cv2.BORDER_CONSTANT, value=colour.tolist())
            if rows or columns
            else picture
        )
        return torch.from_numpy(np.ascontiguousarray(padded)).to(self._device), torch.from_numpy(colour).to(
            self._device
        )

    def _candidates(self, pixels: Tensor, tone: Tensor, frame: Box) -> list[Candidate]:
        chances = self._scan(pixels, tone)[0][:, : -(-frame.height // CELL_PX), : -(-frame.width // CELL_PX)]
        return propose(chances.cpu().numpy(), self.settings.scan_threshold)

    def _look_at(self, candidates: list[Candidate], pixels: Tensor, tone: Tensor, frame: Box) -> list[Finding]:
        views = torch.stack([view(pixels, tone, window_around(each.box)) for each in candidates]).permute(0, 3, 1, 2)
        hinted = torch.tensor([box_geometry(each.box, each.family) for each in candidates], device=self._device)
        kinds, masks, features = self._look(views, hinted)
        parts = kinds.softmax(1), masks[:, 0].sigmoid(), features, self._memory.like_good_wood(features)
        seen = zip(candidates, *(part.cpu().numpy() for part in parts), strict=True)
        found = (_outlined(frame, *each) for *each, good in seen if each[1][0] < _HOPELESS and not good)
        return [finding for finding in found if finding]


def _outlined(
    frame: Box,
    candidate: Candidate,
    chances: NDArray[np.float32],
    mask: NDArray[np.float32],
    features: NDArray[np.float32],
) -> Finding | None:
    window = window_around(candidate.box)
    seen = window.meet(frame)
    share = cv2.resize(mask, (window.width, window.height))[seen.within(window).slices]
    level = min(0.45, 0.6 * float(share.max()))  # a hairline crack is never half of a cell
    region: Region | None = max(
        components(share > level, seen.left, seen.top), key=lambda part: part.area, default=None
    )
    if not region:
        return None
    crispness = float(np.square(share).sum() / share.sum())
    return Finding(region, chances, candidate.peak, crispness, features)
