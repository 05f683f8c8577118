"""What several commands share."""

import json
import math
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer


def group(help_text: str | None = None) -> typer.Typer:
    return typer.Typer(
        help=help_text,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


def positive(value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise typer.BadParameter("it must be a number above 0")
    return value


def _scale(value: float | None) -> float | None:
    if value is not None and not 0.02 <= value <= 3:
        raise typer.BadParameter("it must lie between 0.02 and 3")
    return value


Config = Annotated[str, typer.Option(metavar="FILE", help="The line's config.")]
DataDir = Annotated[Path, typer.Option(help="The line's data folder.")]
Out = Annotated[Path, typer.Option(help="Where to write the result.")]
Scale = Annotated[float, typer.Option(callback=_scale, help="The pictures' scale.")]
Json = Annotated[bool, typer.Option("--json", help="End with one line of JSON.")]
Data = Annotated[list[Path], typer.Option(help="A data set's folder. May be repeated.")]
Renames = Annotated[list[str] | None, typer.Option(metavar="OLD=NEW", help="Maps a class name. May be repeated.")]
Detector = Annotated[str, typer.Option(metavar="BUNDLE", help="By default, the shipped one.")]


def renames(pairs: list[str] | None) -> dict[str, str]:
    parts = {pair: pair.rpartition("=") for pair in pairs or []}
    for pair, (old, _, new) in parts.items():
        if not old or not new:
            raise typer.BadParameter(f"--rename takes OLD=NEW, not '{pair}'")
    return {old: new for old, _, new in parts.values()}


class Complaints:
    """Names each bad file as it comes, and sets the exit status at the end."""

    def __init__(self) -> None:
        self.count = 0

    def __call__(self, cause: str) -> None:
        self.count += 1
        print(f"veneer: {cause}", file=sys.stderr)

    def exit(self) -> None:
        if self.count:
            raise typer.Exit(1)


def conclude(result: Mapping[str, object], as_json: bool) -> None:
    print(json.dumps(result) if as_json else "\n".join(f"{name}: {value}" for name, value in result.items()))


def warn(warnings: list[str]) -> None:
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)


def conclude_table(columns: Mapping[str, Mapping[str, object]], as_json: bool) -> None:
    if as_json:
        print(json.dumps(columns))
    else:
        print_table(columns)


def print_table(columns: Mapping[str, Mapping[str, object]]) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table("", *columns, box=None)
    for row in dict.fromkeys(name for column in columns.values() for name in column):
        values = [column.get(row, "") for column in columns.values()]
        table.add_row(row, *(f"{value:.3f}" if isinstance(value, float) else str(value) for value in values))
    Console(markup=False, emoji=False, highlight=False, width=160).print(table)
