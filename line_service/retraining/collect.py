"""Writes the sheets that the line kept as a COCO data set, model-labelled, for people to correct."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from camera.geometry import apply_affine, pixel_size_mm
from configs import UserError
from line_service.domain import kinds
from line_service.domain.codes import Flag
from line_service.domain.files import SHEET_FILE, folder_of
from line_service.domain.plan import Defect, Geometry
from line_service.domain.record import StoredSheet
from line_service.store import pictures, sheets
from line_service.store.database import Database
from line_service.store.pictures import Keep
from models.bundle import Bundle
from models.data.pictures import read_rgb


class KeptSheet(NamedTuple):
    """An inspected sheet that still has its picture."""

    sheet: StoredSheet
    geometry: Geometry
    picture: Path
    why: list[str]  # it was kept


def kept_sheets(database: Database, data_dir: Path, least: Keep) -> Iterator[KeptSheet]:
    """Latest first."""
    for sequence, sheet_id, keep in reversed(pictures.kept(database, least)):
        sheet = sheets.get(database, sequence)
        picture = data_dir / folder_of(sheet_id) / SHEET_FILE
        if sheet and sheet.geometry and picture.exists():
            why = pictures.flags_of(database, sequence) or [Keep(keep).name.lower()]
            yield KeptSheet(sheet, sheet.geometry, picture, why)


def export(database: Database, data_dir: Path, least: Keep, out: Path) -> int:
    """Returns the number of sheets."""
    if out.exists() and any(out.iterdir()):
        raise UserError(f"{out} is not empty, and may hold corrected labels")
    shipped_kinds = Bundle.open("detector", "detector").manifest.kinds
    categories = {kind: number for number, kind in enumerate(shipped_kinds, 1)}
    images: list[dict[str, object]] = []
    annotations: list[dict[str, object]] = []
    for number, kept in enumerate(filter(_fit_to_label, kept_sheets(database, data_dir, least)), 1):
        (out / "images").mkdir(parents=True, exist_ok=True)
        copy = shutil.copyfile(kept.picture, out / "images" / f"{kept.sheet.sheet_id}.jpg")
        height, width, _ = read_rgb(copy).shape
        facts = {"mm_per_px": round(pixel_size_mm(kept.geometry.mm_to_px), 4), "kept_because": kept.why}
        images.append({"id": number, "file_name": copy.name, "width": width, "height": height, **facts})
        for defect in (each for each in kept.sheet.defects if each.kind != kinds.MISSING_WOOD):
            category = categories.setdefault(defect.kind, len(categories) + 1)
            ids = {"id": len(annotations) + 1, "image_id": number, "category_id": category}
            annotations.append({**ids, **_shape(defect, kept.geometry, (width, height))})
    if not images:
        raise UserError("the line has kept no such sheets yet: --all takes the recent ones too")
    coco = {
        "info": {"description": "Model-labelled by veneer-line"},
        "licenses": [],
        "categories": [{"id": number, "name": kind, "supercategory": ""} for kind, number in categories.items()],
        "images": images,
        "annotations": annotations,
    }
    (out / "annotations").mkdir()
    (out / "annotations" / "instances_default.json").write_text(json.dumps(coco))
    return len(images)


def _fit_to_label(kept: KeptSheet) -> bool:
    """Training would learn dirt on the lens as a defect, and whatever a sheet was held for as good wood."""
    sheet = kept.sheet
    unnamed = any(defect.kind == kinds.UNKNOWN for defect in sheet.defects)
    return sheet.graded and not unnamed and Flag.LENS_DIRT not in sheet.flags


def _shape(defect: Defect, geometry: Geometry, size_px: tuple[int, int]) -> dict[str, object]:
    # COCO counts from the picture's corner, and a record from the centre of its first pixel.
    points = (apply_affine(geometry.mm_to_px, defect.outline_mm) + 0.5).clip(0, size_px).round(2)
    return {
        "segmentation": [points.ravel().tolist()],
        "bbox": [*points.min(0).tolist(), *np.ptp(points, axis=0).round(2).tolist()],
        "area": round(shapely.Polygon(points).area, 1),
        "iscrowd": 0,
        "score": defect.confidence,
    }
