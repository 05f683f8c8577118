"""Proves a detector, and puts it on the line or beside it. The line follows between sheets."""

from typing import NamedTuple

from configs import UserError
from line_service.config.settings import Settings
from line_service.grading.movement import movement
from line_service.retraining.collect import kept_sheets
from line_service.retraining.datasets import LabelledFolders
from line_service.retraining.prove import Scores, check_sound, replay, scores_on, worse_in
from line_service.store import state
from line_service.store.catalogue import Catalogue
from line_service.store.pictures import Keep
from models.bundle import Bundle


class Proof(NamedTuple):
    """A sound candidate, with its figures and the running detector's on one test set."""

    bundle: Bundle
    running: Scores
    candidate: Scores

    @property
    def table(self) -> dict[str, Scores]:
        return {"running": self.running, "candidate": self.candidate}


class Promoter:
    """Changes the detector of one `product`: by default, the current one."""

    def __init__(self, settings: Settings, product: str | None) -> None:
        self._settings = settings
        self._catalogue = Catalogue.open(settings)
        self._database = self._catalogue.database
        self.product = self._catalogue.product(product)

    def prove(self, bundle: str, test: LabelledFolders | None) -> Proof:
        candidate = Bundle.open(bundle, "detector")
        check_sound(candidate, self.product)
        if not test:
            return Proof(candidate, {}, {})
        return Proof(candidate, scores_on(self._running(), test), scores_on(candidate, test, unseen=True))

    def compare(self, proof: Proof) -> dict[str, Scores]:
        """The proof's figures, and what each detector makes of the stored sheets."""
        kept = kept_sheets(self._database, self._settings.data_dir, Keep.RECENT)
        moves = movement(replay(self.product, self._running(), proof.bundle, kept))
        if not proof.running and not moves["now"]:
            raise UserError("nothing to compare on: give --data, or let the line store some sheets")
        return {"running": {**proof.running, **moves["now"]}, "candidate": {**proof.candidate, **moves["then"]}}

    def promote(self, proof: Proof) -> str:
        """Returns the hash of the detector now in use."""
        if falls := worse_in(proof.candidate, proof.running):
            raise UserError(f"the candidate is worse than the running detector: {', '.join(falls)}")
        name = self.product.name
        with state.choosing(self._database, f"Detector promoted for {name}") as choices:
            key = state.put_blob(self._database, proof.bundle.pack())
            choices.detectors.setdefault(name, []).append(key)
            choices.shadows.pop(name, None)
        return key

    def start_shadow(self, bundle: str) -> None:
        candidate = self.prove(bundle, None).bundle
        with state.choosing(self._database, f"Shadow detector started for {self.product.name}") as choices:
            choices.shadows[self.product.name] = state.put_blob(self._database, candidate.pack())

    def _running(self) -> Bundle:
        return Bundle.unpack(self._catalogue.content(self.product.detector))
