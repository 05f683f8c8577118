"""Finds the pictures and labels in a folder, as the labelling tools write them."""

from pathlib import Path

import numpy as np

from configs import UserError
from models.data.formats import coco, labelme, masks, shapes, xml_labels, yolo
from models.data.formats.common import Item, Mask, Size, split_of
from models.data.formats.unread import refuse_unread_labels
from models.data.pictures import SUFFIXES

__all__ = ["Item", "find_items"]

_READERS = {".xml": xml_labels.read, ".json": labelme.read}


def find_items(root: Path) -> list[Item]:
    """Tells the format by the files that are there. A folder with no labels is taken for clear wood."""
    if not root.is_dir():
        raise UserError(f"{root} is not a folder")
    files = [file for file in sorted(root.rglob("*")) if file.is_file() and not _is_hidden(file.relative_to(root))]
    images = [file for file in files if file.suffix.lower() in SUFFIXES]
    mask_files = {file for file in images if masks.is_mask(file.relative_to(root))}
    pictures = [file for file in images if file not in mask_files]
    if not pictures:
        raise UserError(f"{root} holds no pictures (PNG, JPEG, TIFF or BMP)")

    listings = [file for file in files if coco.is_listing(file)]
    if listings:
        return coco.items(root, listings, pictures)
    if mask_files:
        return masks.items(root, pictures, mask_files)
    entries = [entry for file in files if (read := _READERS.get(file.suffix.lower())) for entry in read(file)]
    if entries:
        return shapes.items(root, pictures, entries)
    if label_files := yolo.label_files(files):
        return yolo.items(root, pictures, label_files)
    refuse_unread_labels(root, files, pictures)
    return [Item(file, split_of(root, file), [""], _no_labels) for file in pictures]


def _is_hidden(relative: Path) -> bool:
    return any(part.startswith((".", "__MACOSX")) for part in relative.parts)


def _no_labels(size: Size, doubts: list[str]) -> Mask:
    return np.zeros(size, np.uint8)
