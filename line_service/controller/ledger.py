"""Stores one settled entry: record, plugs and job in a single transaction, before anything is sent."""

import sqlite3
import time
from datetime import UTC, datetime

from line_service.controller.core import Entry
from line_service.controller.dispatch import Dispatcher
from line_service.cutter.protocol import Job
from line_service.feeder import Taken
from line_service.messages import Blind
from line_service.product import Product
from line_service.record import Record
from line_service.settings import Settings
from line_service.store import jobs, pictures, sheets, state, stock
from line_service.store.pictures import Keep

_UNSURE_BELOW = 0.4  # the confidence of a defect that is punched, or that sets the grade


class Ledger:
    def __init__(self, settings: Settings, database: sqlite3.Connection) -> None:
        self._settings, self._database = settings, database
        self.bookmark = state.read(database, state.Bookmark)
        self.taken = Taken([])

    def follow(self, product: Product) -> None:
        """Plugs are reserved only on the strips that are loaded now."""
        self.taken = stock.taken(self._database, list(product.strips))

    def store(self, entry: Entry, product: Product, cutter: Dispatcher, now_s: float) -> Record | None:
        """Returns the record, unless the entry is a gap."""
        sighting, identity, record, job = entry.sighting, entry.sighting.identity, None, None
        at, taken = time.time() - max(now_s - sighting.at_s, 0), Taken(list(self.taken.boxes), self.taken.boxes)
        # A gap ends just before its position, where a sheet may lie that is yet to be accounted for.
        reached = {"run": identity.run, "position_mm": identity.position_mm - isinstance(sighting, Blind), "at": at}
        bookmark = state.Bookmark.model_validate({"session": sighting.session, "sequence": sighting.sequence} | reached)
        with self._database:
            if isinstance(sighting, Blind):
                if self.bookmark.at is not None or identity.position_mm > 0:
                    sheets.add_gap(self._database, sighting.reason, self.bookmark, identity, at)
            elif not sheets.exists(self._database, identity.sheet_id):
                record, sequence = self._add_sheet(entry, product, at, taken if cutter.settings.punch else Taken([]))
                if record.outcome != "not_inspected":
                    job = Job.of(record, sequence, product, cutter.settings.punch)
                    jobs.add(self._database, cutter.name, job)
            state.write(self._database, bookmark)
        self.bookmark, self.taken = bookmark, taken
        if job:
            cutter.add(job, sighting.at_s + self._settings.travel_s)
        return record

    def _add_sheet(self, entry: Entry, product: Product, at: float, taken: Taken) -> tuple[Record, int]:
        identity, settings = entry.sighting.identity, self._settings
        pictures.discard(settings.data_dir, identity.sheet_id)  # of a try whose commit failed
        saved = bool(entry.files) and pictures.save(settings.data_dir, identity.sheet_id, entry.files, settings.store)
        record = self._record(entry, product, saved, taken)
        stamp = {
            "identity": identity,
            "captured_at": datetime.fromtimestamp(at, UTC),
            "simulated": settings.camera.simulated,
            "seconds": record.seconds | {"total": round(time.monotonic() - entry.sighting.at_s, 4)},
        }
        sequence = sheets.add(self._database, record := record.model_copy(update=stamp))
        for plug in filter(None, (patch.plug for patch in record.patches)):
            stock.reserve(self._database, sequence, plug)
        if saved:
            pictures.note(self._database, sequence, sum(map(len, entry.files.values())), self._worth(record, sequence))
        return record, sequence

    def _record(self, entry: Entry, product: Product, saved: bool, taken: Taken) -> Record:
        sheet_id = entry.sighting.identity.sheet_id
        if entry.refusal or not entry.record:
            return Record(
                sheet_id=sheet_id,
                outcome="not_inspected",
                reason=entry.refusal or "",
                product=product.name,
                made_with=product.made_with(),
            )
        record, offers = (entry.fitted.record, entry.fitted.offers) if entry.fitted else (entry.record, {})
        patches = []
        for patch in record.patches:
            name = pictures.template_file(patch.id)
            template = (pictures.folder_of(sheet_id) / name).as_posix() if saved and name in entry.files else None
            patches.append(
                patch.model_copy(
                    update={"template": template, "plug": taken.choose(offers.get(patch.id, []), product.rules.feeder)}
                )
            )
        flags = ["no_templates"] * any(not patch.template for patch in patches) + ["no_plugs"] * any(
            not patch.plug for patch in patches
        )
        return record.model_copy(update={"patches": patches, "flags": record.flags + flags})

    def _worth(self, record: Record, sequence: int) -> Keep:
        deciding = {defect for limit in record.limits_before for defect in limit.defect_ids}
        if any(d.confidence < _UNSURE_BELOW and (d.id in deciding or d.action != "leave") for d in record.defects):
            return Keep.UNSURE
        return Keep.SAMPLE if sequence % self._settings.store.sample_one_in == 0 else Keep.RECENT
