"""One inspected picture: its record, and the pictures that can be made of it."""

import base64
from html import escape
from os import PathLike
from pathlib import Path

import cv2
import numpy as np

from configs import UserError
from line_service.domain.record import Record
from line_service.inspection.drawing import Rgb, set_in
from line_service.inspection.inspector import Fitting
from line_service.inspection.plugs import Stock
from line_service.offline.marking import marked
from models.data.pictures import encode_jpeg, encode_png

PICTURE_ENDINGS = ".marked.jpg", ".patched.jpg", ".patched.png"  # of the files that `save` may write
_NOTEBOOK_PX = 1024


class Inspection:
    """`record` is what the line would store, and `picture` is the RGB array that was inspected."""

    def __init__(self, record: Record, picture: Rgb, fitting: Fitting, stock: Stock | None) -> None:
        self.record = record
        self.picture = picture
        self._fitting = fitting
        self._stock = stock

    @property
    def templates(self) -> dict[int, Rgb]:
        """A 256 × 256 RGB array for each patch, by its id."""
        return {patch_id: template.picture for patch_id, template in self._fitting.templates.items()}

    def plot(self) -> Rgb:
        """The picture with its defects and patches drawn on it, and a caption below."""
        return marked(self.picture, self.record)

    def patched(self) -> Rgb:
        """The sheet as it will look: with its plugs if there is stock, and otherwise with its templates."""
        patched, mm_to_px = self.picture.copy(), np.array(self.record.mm_to_px)
        for patch_id, template in self._fitting.templates.items():
            if not self._stock:
                set_in(patched, mm_to_px, template, template.picture)
            elif plug := self._fitting.plugs.get(patch_id):
                set_in(patched, mm_to_px, template, self._stock.cut(plug, template))
        return patched

    def save(self, folder: str | PathLike[str]) -> Path:
        """Writes what `veneer inspect` does. Returns the record's file."""
        folder, stem = Path(folder), self.record.sheet_id
        if "/" in stem:
            raise UserError(f"the name '{stem}' cannot be a file's")
        folder.mkdir(parents=True, exist_ok=True)
        for patch in self.record.patches:
            if patch.template:
                (folder / patch.template).parent.mkdir(exist_ok=True)
                (folder / patch.template).write_bytes(encode_png(self._fitting.templates[patch.id].picture))
        if self._stock:
            (folder / f"{stem}.patched.png").write_bytes(encode_png(self.patched()))
        elif self._fitting.templates:
            (folder / f"{stem}.patched.jpg").write_bytes(encode_jpeg(self.patched()))
        (folder / f"{stem}.marked.jpg").write_bytes(encode_jpeg(self.plot()))
        record_file = folder / f"{stem}.json"
        record_file.write_text(self.record.model_dump_json() + "\n", "utf-8")
        return record_file

    def __repr__(self) -> str:
        return f"<Inspection {self.record.sheet_id}: {' '.join(self.record.describe().split())}>"

    def _repr_html_(self) -> str:
        drawn = self.plot()
        zoom = _NOTEBOOK_PX / max(*drawn.shape, _NOTEBOOK_PX)
        size = [max(1, round(side * zoom)) for side in drawn.shape[1::-1]]
        shown = [cv2.resize(drawn, size, interpolation=cv2.INTER_AREA), *self.templates.values()]
        sheet, *templates = (base64.b64encode(encode_jpeg(each)).decode() for each in shown)
        tiles = "".join(f'<img src="data:image/jpeg;base64,{tile}" width="128" alt="template"> ' for tile in templates)
        return (
            f"<p><b>{escape(self.record.sheet_id)}</b> {escape(self.record.describe())}</p>"
            f'<img src="data:image/jpeg;base64,{sheet}" alt="The marked sheet"><p>{tiles}</p>'
        )
