"""Writes the sheets that the line kept as a COCO data set, model-labelled, for people to correct."""

import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import shapely

from configs import UserError
from line_service.record import Record
from line_service.store import pictures, sheets
from line_service.store.pictures import SHEET_FILE, Keep, folder_of
from models.bundle import Bundle
from models.data.pictures import read_rgb


def kept_sheets(database: sqlite3.Connection, data_dir: Path, least: Keep) -> Iterator[tuple[Record, Path, list[str]]]:
    """Each inspected sheet that still has its picture, latest first, with why it was kept."""
    for sequence, sheet_id, keep in reversed(pictures.kept(database, least)):
        record, path = sheets.get(database, sequence), data_dir / folder_of(sheet_id) / SHEET_FILE
        if record and record.mm_to_px and record.outcome != "not_inspected" and path.exists():
            flags = [flag for (flag,) in database.execute("SELECT flag FROM flags WHERE sequence = ?", [sequence])]
            yield record, path, flags or [Keep(keep).name.lower()]


def export(database: sqlite3.Connection, data_dir: Path, least: Keep, out: Path) -> int:
    if out.exists() and any(out.iterdir()):
        raise UserError(f"{out} is not empty, and may hold corrected labels")
    kinds, images, annotations = (
        Bundle.open("detector", "detector").manifest.settings["classes"][1:],
        list[object](),
        list[object](),
    )
    for number, (record, path, why) in enumerate(kept_sheets(database, data_dir, least), 1):
        (copy := out / "images" / f"{record.sheet_id}.jpg").parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(path.read_bytes())
        (height, width, _), matrix = read_rgb(copy).shape, np.array(record.mm_to_px)
        scale = round(abs(np.linalg.det(matrix)) ** -0.5, 4)
        images.append(
            {
                "id": number,
                "file_name": copy.name,
                "width": width,
                "height": height,
                "mm_per_px": scale,
                "kept_because": why,
            }
        )
        for defect in record.defects:
            kinds += [defect.kind] * (defect.kind not in kinds)
            # COCO counts from the picture's corner, and a record from the centre of its first pixel.
            points = (defect.outline_mm @ matrix[:2, :2].T + matrix[:2, 2] + 0.5).clip(0, (width, height)).round(2)
            shape = {
                "segmentation": [points.ravel().tolist()],
                "bbox": [*points.min(0).tolist(), *np.ptp(points, axis=0).round(2).tolist()],
            }
            facts = {"area": round(shapely.Polygon(points).area, 1), "iscrowd": 0, "score": defect.confidence}
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": kinds.index(defect.kind) + 1,
                    **shape,
                    **facts,
                }
            )
    if not images:
        raise UserError("the line has kept no such sheets yet: --all takes the recent ones too")
    categories = [{"id": number, "name": kind, "supercategory": ""} for number, kind in enumerate(kinds, 1)]
    coco = {
        "info": {"description": "Model-labelled by veneer-line"},
        "licenses": [],
        "categories": categories,
        "images": images,
        "annotations": annotations,
    }
    (out / "annotations").mkdir()
    (out / "annotations" / "instances_default.json").write_text(json.dumps(coco))
    return len(images)
