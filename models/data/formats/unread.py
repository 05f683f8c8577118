"""Refuses labels in a form that is not read. Training would learn their defects as good wood."""

import re
from pathlib import Path

from configs import UserError

_TEXT_SUFFIXES = {".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".xml", ".yaml", ".yml"}
_OPAQUE_SUFFIXES = {".xlsx", ".xls", ".ods", ".parquet", ".tfrecord", ".mat", ".npy", ".npz"}
_SEARCHED_BYTES = 10**6
_WORDS = re.compile(r"[^,;:\t\r\n\"'<>/\\{}\[\]]+")
_NUMBER = re.compile(r"-?[\d.]+")
_BOX_NUMBERS = 4
_MOST_NAMED = 5


def refuse_unread_labels(root: Path, files: list[Path], pictures: list[Path]) -> None:
    """`files` are those that no format has claimed."""
    names = {file.name for file in pictures} | {file.stem for file in pictures}
    unread = [str(file.relative_to(root)) for file in files if _may_be_labels(file, names)]
    if unread:
        listed = ", ".join(unread[:_MOST_NAMED]) + (", ..." if unread[_MOST_NAMED:] else "")
        raise UserError(
            f"{root} holds what look like labels, in a form that is not read: {listed}. "
            "Convert them to COCO, or move them away if they are not labels"
        )


def _may_be_labels(file: Path, picture_names: set[str]) -> bool:
    """A text counts if it speaks of a picture, by its own name or within, and has enough numbers for a box."""
    if file.suffix.lower() not in _TEXT_SUFFIXES:
        return file.suffix.lower() in _OPAQUE_SUFFIXES
    with file.open("rb") as stream:
        text = stream.read(_SEARCHED_BYTES).replace(b"\0", b"").decode(errors="ignore")  # so that UTF-16 matches too
    fields = [field.strip() for field in _WORDS.findall(text)]
    words = [word for field in fields for word in field.split()]
    names_a_picture = file.stem in picture_names or not picture_names.isdisjoint(fields + words)
    numbers = [word for word in words if _NUMBER.fullmatch(word) and word not in picture_names]
    return names_a_picture and len(numbers) >= _BOX_NUMBERS
