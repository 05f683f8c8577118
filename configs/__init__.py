"""The shipped TOML files, and the one way that any TOML file is read."""

import difflib
import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

_MOST_BYTES = 1_000_000


class UserError(ValueError):
    """A fault in what a person gave, named in words that they can act on. Any other exception is a bug."""


class Table(BaseModel):
    """A table that people edit: frozen, finite, and strict about the names of its keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _name_the_misspelt(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        for key in given:
            if key not in cls.model_fields:
                raise UserError(unknown("key", key, list(cls.model_fields)))
        return given

    @classmethod
    def check(cls, given: dict[str, Any], source: object) -> Self:
        """Validates what a person wrote. A fault is a `UserError` that names `source`."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise UserError(f"{source}: {explain(error)}") from None


def unknown(what: str, name: str, known: list[str]) -> str:
    """The message for a name that is not among the `known`, with the likeliest one meant."""
    close = difflib.get_close_matches(name.lower(), known, 1)
    advice = f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(known)}"
    return f"unknown {what} '{name}': {advice}"


def explain(error: ValidationError) -> str:
    """The first fault, on one line. List items are counted from 1."""
    fault = error.errors()[0]
    path = [part + 1 if isinstance(part, int) else part for part in fault["loc"]]
    where = ".".join(map(str, path))
    cause = fault["msg"].removeprefix("Value error, ")
    return f"{where}: {cause}" if where else cause


def shipped(folder: str) -> dict[str, Path]:
    """The TOML files in one of this package's folders, by name."""
    root = Path(str(files("configs") / folder))
    return {file.stem: file for file in sorted(root.glob("*.toml"))}


def locate(folder: str, name: str | Path) -> Path:
    """`name` is a shipped file's, or a path."""
    path = shipped(folder).get(str(name), Path(name))
    if path.is_file():
        return path
    if path.suffix == ".toml":
        raise UserError(f"{name} does not exist")
    raise UserError(unknown("name", str(name), list(shipped(folder))))


def read_text(path: Path) -> str:
    """A text file that a person may have saved, with or without a byte order mark."""
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def read(path: Path) -> dict[str, Any]:
    """A TOML file as a table."""
    if path.stat().st_size > _MOST_BYTES:
        raise UserError(f"{path} is larger than 1 MB")
    if not path.stat().st_size:
        raise UserError(f"{path} is empty")
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}") from None


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Tables are merged key by key. Any other value is replaced."""
    result = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both_tables else value
    return result
