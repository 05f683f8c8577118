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
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise UserError(unknown("key", key, list(cls.model_fields)))
        return given

    @classmethod
    def check(cls, given: dict[str, Any], source: object) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise UserError(f"{source}: {explain(error)}") from None


def unknown(what: str, name: str, known: list[str]) -> str:
    close = difflib.get_close_matches(name.lower(), known, 1)
    return f"unknown {what} '{name}': " + (
        f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(known)}"
    )


def explain(error: ValidationError) -> str:
    """The first fault, on one line."""
    fault = error.errors()[0]
    where = ".".join(str(part + 1 if isinstance(part, int) else part) for part in fault["loc"])
    return f"{where}: {fault['msg'].removeprefix('Value error, ')}".removeprefix(": ")


def shipped(folder: str) -> dict[str, Path]:
    return {file.stem: file for file in sorted(Path(str(files("configs") / folder)).glob("*.toml"))}


def locate(folder: str, name: str | Path) -> Path:
    """`name` is a shipped file's, or a path."""
    path = shipped(folder).get(str(name), Path(name))
    if not path.is_file():
        raise UserError(
            f"{name} does not exist" if path.suffix == ".toml" else unknown("name", str(name), [*shipped(folder)])
        )
    return path


def read(path: Path) -> dict[str, Any]:
    if path.stat().st_size > _MOST_BYTES:
        raise UserError(f"{path} is larger than 1 MB")
    if not path.stat().st_size:
        raise UserError(f"{path} is empty")
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}") from None


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Tables are merged key by key. Any other value is replaced."""
    inner = {k: merged(base[k], v) for k, v in changes.items() if isinstance(v, dict) and isinstance(base.get(k), dict)}
    return base | changes | inner
