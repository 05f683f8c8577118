"""Stores one settled entry: record, plugs and job in a single transaction, before anything is sent."""

import time
from datetime import UTC, datetime
from typing import Any

import structlog

from line_service.config.product import Product
from line_service.config.settings import Settings
from line_service.controller.core import Entry
from line_service.controller.dispatch import Dispatcher
from line_service.cutter.jobs import make_job
from line_service.domain.allocator import PlugAllocator
from line_service.domain.codes import Action, Flag, Outcome
from line_service.domain.files import PICTURES, folder_of, template_file
from line_service.domain.fitting import fitted_patches
from line_service.domain.plan import Plan, Refusal
from line_service.domain.record import StoredSheet
from line_service.store import gaps, jobs, pictures, sheets, state, stock
from line_service.store.database import Database
from line_service.store.pictures import Keep
from line_service.transport.messages import Blind, Capture

_UNSURE_BELOW = 0.4  # the confidence of a defect that is punched, or that sets the grade

log = structlog.get_logger()


class Ledger:
    """Holds the `bookmark` and the `allocator` as they are in the store, and moves them only when a commit succeeds."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings = settings
        self._database = database
        self.bookmark = state.read(database, state.Bookmark)
        self.allocator = PlugAllocator([])
        self.picture_failure = ""  # why the last pictures were not saved, if they were not

    def follow(self, product: Product) -> None:
        """Plugs are reserved only on the strips that are loaded now."""
        self.allocator = stock.allocator(self._database, list(product.strips))

    def store(self, entry: Entry, product: Product, cutter: Dispatcher, now_s: float) -> StoredSheet | None:
        """Returns the sheet, unless the entry is a gap or was stored before."""
        sighting = entry.sighting
        at = time.time() - max(now_s - sighting.at_s, 0)
        bookmark = _bookmark(sighting, at)
        allocator = self.allocator.copy()
        punching = cutter.settings.punch
        sheet = job = None
        with self._database:
            if isinstance(sighting, Blind):
                self._add_gap(sighting, at)
            elif not sheets.exists(self._database, sighting.identity.sheet_id):
                sheet, sequence = self._add_sheet(entry, product, at, allocator if punching else PlugAllocator([]))
                if sheet.graded:
                    valid_s = self._settings.travel_s + cutter.settings.report_s
                    job = make_job(sheet, sequence, product, punching, valid_s)
                    jobs.add(self._database, cutter.name, job)
            state.write(self._database, bookmark)
        self.bookmark = bookmark
        self.allocator = allocator
        if job:
            cutter.add(job, sighting.at_s + self._settings.travel_s)
        return sheet

    def _add_gap(self, blind: Blind, at: float) -> None:
        before_any_belt = self.bookmark.at is None and blind.identity.position_mm <= 0
        if not before_any_belt:
            gaps.add(self._database, blind.reason, self.bookmark, blind.identity, at)

    def _add_sheet(
        self, entry: Entry, product: Product, at: float, allocator: PlugAllocator
    ) -> tuple[StoredSheet, int]:
        identity, settings = entry.sighting.identity, self._settings
        pictures.discard(settings.data_dir, identity.sheet_id)  # of a try whose commit failed
        saved = bool(entry.files) and self._save_pictures(entry)
        facts: dict[str, Any] = {
            "sheet_id": identity.sheet_id,
            "identity": identity,
            "captured_at": datetime.fromtimestamp(at, UTC),
            "simulated": settings.camera.simulated,
            "product": product.name,
            "made_with": product.made_with(),
            "seconds": {"total": round(time.monotonic() - entry.sighting.at_s, 4)},
        }
        if entry.refusal or not entry.planned:
            sheet = StoredSheet.of(Refusal(reason=entry.refusal or entry.failure), **facts)
        else:
            verdict = entry.planned.verdict
            facts["seconds"] = (entry.fitted or entry.planned).seconds | facts["seconds"]
            facts["shadow"] = entry.fitted.shadow if entry.fitted else None
            if isinstance(verdict, Plan):
                facts |= _fitting(verdict, entry, saved, product, allocator)
            sheet = StoredSheet.of(verdict, **facts)

        sequence = sheets.add(self._database, sheet)
        for patch in sheet.patches:
            if patch.plug:
                stock.reserve(self._database, sequence, patch.plug)
        if saved:
            pictures.note(self._database, sequence, sum(map(len, entry.files.values())), self._worth(sheet, sequence))
        return sheet, sequence

    def _save_pictures(self, entry: Entry) -> bool:
        """A sheet's record and job do not depend on its pictures."""
        settings = self._settings
        try:
            pictures.save(settings.data_dir, entry.sighting.identity.sheet_id, entry.files, settings.store)
        except OSError as error:
            if not self.picture_failure:
                log.error("pictures_failing", why=str(error))
            self.picture_failure = f"{error.strerror} in {settings.data_dir / PICTURES}"
            return False
        self.picture_failure = ""
        return True

    def _worth(self, sheet: StoredSheet, sequence: int) -> Keep:
        if sheet.outcome is Outcome.REVIEW:
            return Keep.UNSURE
        deciding = {defect for limit in sheet.limits_before for defect in limit.defect_ids}
        deciding |= {defect.id for defect in sheet.defects if defect.action is not Action.LEAVE}
        if any(defect.confidence < _UNSURE_BELOW for defect in sheet.defects if defect.id in deciding):
            return Keep.UNSURE
        return Keep.SAMPLE if sequence % self._settings.store.sample_one_in == 0 else Keep.RECENT


def _bookmark(sighting: Capture | Blind, at: float) -> state.Bookmark:
    position_mm = sighting.identity.position_mm
    if isinstance(sighting, Blind):
        position_mm -= 1  # a gap ends just before its position, where a sheet may lie that is yet to be accounted for
    return state.Bookmark(
        session=sighting.session, sequence=sighting.sequence, run=sighting.identity.run, position_mm=position_mm, at=at
    )


def _fitting(plan: Plan, entry: Entry, saved: bool, product: Product, allocator: PlugAllocator) -> dict[str, object]:
    """The record's `patches` and `flags`. Workers only offer plugs, since two of them may want the same place."""
    fits = entry.fitted.fits if entry.fitted else {}
    folder = folder_of(entry.sighting.identity.sheet_id)
    templates = {
        patch_id: (folder / template_file(patch_id)).as_posix()
        for patch_id in fits
        if saved and template_file(patch_id) in entry.files
    }
    patches = fitted_patches(plan.patches, fits, templates, allocator.allocate_all(fits, product.rules.feeder))
    flags = list(plan.flags)
    if not all(patch.template for patch in patches):
        flags.append(Flag.NO_TEMPLATES)
    if not all(patch.plug for patch in patches):
        flags.append(Flag.NO_PLUGS)
    return {"patches": patches, "flags": flags}
