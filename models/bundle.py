"""A trained model as a folder: a manifest, safetensors, and graphs for onnxruntime. Needs no torch to pass around."""

import io
import zipfile
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from configs import UserError

Kind = Literal["detector", "inpainter"]
_MANIFEST, _WEIGHTS, _GRAPH = "manifest.json", "weights.safetensors", ".onnx"
GRAIN = "+grain"
LINE_INPAINTER = "llnet" + GRAIN


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: Literal[1] = 1
    kind: Kind
    settings: dict[str, Any]  # all that the model needs beside its weights: classes, scale, thresholds, sizes
    history: list[dict[str, Any]] = []  # the data and recipe of each training run, oldest first
    scores: dict[str, float] = {}


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    weights: bytes
    graphs: dict[str, bytes]  # by the name of the network

    @classmethod
    def open(cls, name: str | Path, kind: Kind) -> "Bundle":
        """`name` is a shipped bundle's, or a folder."""
        folder = shipped().get(str(name), Path(name))
        if not (folder / _MANIFEST).is_file() or not (folder / _WEIGHTS).is_file():
            raise UserError(f"{name} is not a model bundle: a folder with {_MANIFEST} and {_WEIGHTS}")
        bundle = cls._from_files({file.name: file.read_bytes() for file in folder.iterdir() if _is_part(file.name)})
        if bundle.manifest.kind != kind:
            raise UserError(f"{name} is a bundle of the kind {bundle.manifest.kind}, not {kind}")
        return bundle

    def save(self, folder: Path) -> None:
        """Replaces an earlier bundle in one step, and leaves any other folder alone."""
        check_destination(folder)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder.parent) as scratch:
            (fresh := Path(scratch, "new")).mkdir()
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
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            return cls._from_files({name: archive.read(name) for name in archive.namelist()})

    def _files(self) -> dict[str, bytes]:
        graphs = {name + _GRAPH: graph for name, graph in self.graphs.items()}
        return {_MANIFEST: self.manifest.model_dump_json(indent=2).encode() + b"\n", _WEIGHTS: self.weights, **graphs}

    @classmethod
    def _from_files(cls, parts: dict[str, bytes]) -> "Bundle":
        graphs = {name.removesuffix(_GRAPH): content for name, content in parts.items() if name.endswith(_GRAPH)}
        return cls(Manifest.model_validate_json(parts[_MANIFEST].decode("utf-8-sig")), parts[_WEIGHTS], graphs)


def _is_part(name: str) -> bool:
    return name in (_MANIFEST, _WEIGHTS) or (name.endswith(_GRAPH) and not name.startswith("."))


def check_destination(folder: Path) -> None:
    if folder.exists() and not (folder.is_dir() and all(_is_part(file.name) for file in folder.iterdir())):
        raise UserError(f"{folder} holds something other than a model bundle, which saving there would replace")


def shipped() -> dict[str, Path]:
    return {folder.name: Path(str(folder)) for folder in (files("models") / "weights").iterdir() if folder.is_dir()}


def inpainter_parts(name: str) -> tuple[str, bool]:
    """The bundle that an inpainter's name refers to, and whether real grain is carried into its fill."""
    return name.removesuffix(GRAIN), name.endswith(GRAIN)
