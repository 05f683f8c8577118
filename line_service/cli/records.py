"""Commands that read what the line has stored."""

import json
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from line_service.cli.common import Config, DataDir, Json, Out, conclude_table, group, warn

app = group()


@app.command()
def records(
    data_dir: DataDir, gaps: Annotated[bool, typer.Option("--gaps", help="The stretches not seen, instead.")] = False
) -> None:
    """Print stored records as JSON lines, in belt order, each with what its cutter did."""
    from line_service.offline.reports import stored_gaps, stored_records

    for line in stored_gaps(data_dir) if gaps else stored_records(data_dir):
        print(json.dumps(line))


@app.command()
def report(
    config: Config,
    out: Annotated[Path, typer.Option(help="A folder, for one HTML and one CSV file.")],
    day: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m-%d"], help="On which the shifts start. By default, today.")
    ] = None,
) -> None:
    """Write a day's shift reports."""
    from line_service.config.settings import load_settings
    from line_service.offline.reports import write_shift_reports

    print(f"{write_shift_reports(load_settings(config), day.date() if day else None, out)}.html and .csv")


@app.command()
def regrade(
    data_dir: DataDir,
    recipe: Annotated[str, typer.Option(help="The recipe to try.")],
    dies: Annotated[str | None, typer.Option(help="By default, those that each sheet had.")] = None,
    product: Annotated[str | None, typer.Option(help="Only this product's sheets.")] = None,
    last: Annotated[int, typer.Option(min=1, help="Of the latest sheets.")] = 2000,
    as_json: Json = False,
) -> None:
    """Show how another recipe would move the grade mix and the punch count. Nothing is changed."""
    from line_service.config.dies import Patcher
    from line_service.config.recipe import Recipe
    from line_service.offline.regrade import regrade

    rules = Recipe.load(recipe)
    warn(rules.warnings())
    conclude_table(regrade(data_dir, rules, Patcher.load(dies) if dies else None, product, last), as_json)


@app.command()
def backup(
    data_dir: DataDir,
    out: Out,
    all_pictures: Annotated[bool, typer.Option("--all-pictures", help="Not only those kept for retraining.")] = False,
) -> None:
    """Copy a data folder. Safe while the line runs."""
    from line_service.store.backup import backup as copy

    print(f"{copy(data_dir, out, all_pictures)} sheets copied to {out}")


@app.command()
def schema() -> None:
    """Print the job's JSON Schema."""
    from line_service.domain.job import Job

    print(json.dumps(Job.model_json_schema(mode="serialization"), indent=1))
