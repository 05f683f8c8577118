"""A trained model as a folder: a manifest, safetensors, and graphs for onnxruntime. Needs no torch to pass around."""

import io
import zipfile
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, PositiveFloat, ValidationError, model_validator

from configs import UserError, explain

Kind = Literal["detector", "inpainter"]
_MANIFEST = "manifest.json"
_WEIGHTS = "weights.safetensors"
_GRAPH = ".onnx"
GRAIN = "+grain"  # after an inpainter's name: real grain is carried into its fill
LINE_INPAINTER = "llnet" + GRAIN


class _Outputs(BaseModel):
    """The settings of a detector that are read where there is no torch. The rest are checked as it loads."""

    classes: list[str]  # the first is the background
    mm_per_px: PositiveFloat


class Manifest(BaseModel):
    """A bundle's `manifest.json`: what the model is, and how it was made."""

    model_config = ConfigDict(frozen=True)

    format_version: Literal[1] = 1
    kind: Kind
    settings: dict[str, Any]  # all that the model needs beside its weights: classes, scale, thresholds, sizes
    history: list[dict[str, Any]] = []  # the data and recipe of each training run, oldest first
    scores: dict[str, float] = {}

    @model_validator(mode="after")
    def _a_detector_says_what_it_finds(self) -> Self:
        if self.kind == "detector":
            _Outputs.model_validate(self.settings)
        return self

    @property
    def kinds(self) -> list[str]:
        """Of defect, that a detector names."""
        return _Outputs.model_validate(self.settings).classes[1:]


@dataclass(frozen=True)
class Bundle:
    """A bundle's files, in memory."""

    manifest: Manifest
    weights: bytes
    graphs: dict[str, bytes]  # by the name of the network
    source: str = field(default="the bundle", compare=False)  # what a message calls it

    @classmethod
    def open(cls, name: str | Path, kind: Kind) -> "Bundle":
        """`name` is a shipped bundle's, or a folder."""
        folder = shipped().get(str(name), Path(name))
        if not (folder / _MANIFEST).is_file() or not (folder / _WEIGHTS).is_file():
            raise UserError(f"{name} is not a model bundle: a folder with {_MANIFEST} and {_WEIGHTS}")
        parts = {file.name: file.read_bytes() for file in folder.iterdir() if _is_part(file.name)}
        bundle = cls._from_files(parts, str(name))
        if bundle.manifest.kind != kind:
            raise UserError(f"{name} is a bundle of the kind {bundle.manifest.kind}, not {kind}")
        return bundle

    def save(self, folder: Path) -> None:
        """Replaces an earlier bundle in one step, and leaves any other folder alone."""
        check_destination(folder)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder.parent) as scratch:
            fresh = Path(scratch, "new")
            fresh.mkdir()
            for name, content in self._files().items():
                (fresh / name).write_bytes(content)
            if folder.exists():
                folder.rename(Path(scratch, "old"))
            fresh.rename(folder)

    def pack(self) -> bytes:
        """The same bundle always gives the same bytes, so their hash names it."""
        with io.BytesIO() as buffer:
            with zipfile.ZipFile(buffer, "w") as archive:
                for name, content in sorted(self._files().items()):
                    archive.writestr(zipfile.ZipInfo(name), content)
            return buffer.getvalue()

    @classmethod
    def unpack(cls, packed: bytes) -> "Bundle":
        """The reverse of `pack`."""
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            parts = {name: archive.read(name) for name in archive.namelist()}
        return cls._from_files(parts, "the bundle")

    def _files(self) -> dict[str, bytes]:
        graphs = {name + _GRAPH: graph for name, graph in self.graphs.items()}
        manifest = self.manifest.model_dump_json(indent=2).encode() + b"\n"
        return {_MANIFEST: manifest, _WEIGHTS: self.weights, **graphs}

    @classmethod
    def _from_files(cls, parts: dict[str, bytes], source: str) -> "Bundle":
        try:
            manifest = Manifest.model_validate_json(parts[_MANIFEST].decode("utf-8-sig"))
        except UnicodeDecodeError:
            raise UserError(f"{_MANIFEST} of {source} is not UTF-8 text: save it as UTF-8") from None
        except ValidationError as error:
            raise UserError(f"{_MANIFEST} of {source} is not valid: {explain(error)}") from None
        graphs = {name.removesuffix(_GRAPH): content for name, content in parts.items() if name.endswith(_GRAPH)}
        return cls(manifest, parts[_WEIGHTS], graphs, source)


def _is_part(name: str) -> bool:
    return name in (_MANIFEST, _WEIGHTS) or (name.endswith(_GRAPH) and not name.startswith("."))


def check_destination(folder: Path) -> None:
    """Refuses a place where saving a bundle would destroy something else."""
    if not folder.exists():
        return
    holds_only_a_bundle = folder.is_dir() and all(_is_part(file.name) for file in folder.iterdir())
    if not holds_only_a_bundle:
        raise UserError(f"{folder} holds something other than a model bundle, which saving there would replace")


def shipped() -> dict[str, Path]:
    """The folders of the bundles that come with the package, by name."""
    return {folder.name: Path(str(folder)) for folder in (files("models") / "weights").iterdir() if folder.is_dir()}


def inpainter_parts(name: str) -> tuple[str, bool]:
    """The bundle that an inpainter's name refers to, and whether real grain is carried into its fill."""
    return name.removesuffix(GRAIN), name.endswith(GRAIN)
