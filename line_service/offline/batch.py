"""Works through a folder of pictures."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from configs import UserError
from models.data.pictures import output_stems

T = TypeVar("T")


def each_picture(
    files: list[Path],
    out: Path,
    endings: Sequence[str],
    work: Callable[[Path, str], T],
    complain: Callable[[str], None],
) -> list[T]:
    """`work` writes pictures named by the stem and the `endings`. One bad file does not stop the rest."""
    stems = output_stems(files)
    written = {(out / f"{stem}{ending}").resolve() for stem in stems for ending in endings}
    if lost := next((file for file in files if file.resolve() in written), None):
        raise UserError(f"a result would overwrite the input {lost}: choose another --out")
    out.mkdir(parents=True, exist_ok=True)
    results = []
    for file, stem in zip(files, stems, strict=True):
        try:
            results.append(work(file, stem))
        except (UserError, OSError) as error:
            complain(str(error) if str(file) in str(error) else f"{file}: {error}")
    return results
