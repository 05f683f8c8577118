"""Commands that read what the line has stored."""

import json
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from configs import UserError
from line_service.cli.common import Config, DataDir, Json, Out, conclude, group, print_table

app = group()


@app.command()
def records(
    data_dir: DataDir, gaps: Annotated[bool, typer.Option("--gaps", help="The stretches not seen, instead.")] = False
) -> None:
    """Print stored records as JSON lines, in belt order, each with what its cutter did."""
    from line_service.store import jobs, sheets
    from line_service.store.database import connect

    database = connect(data_dir)
    for row in database.execute("SELECT * FROM gaps") if gaps else ():
        print(json.dumps(dict(row)))
    for sequence, record in () if gaps else sheets.between(database):
        print(
            json.dumps(record.model_dump(mode="json") | {"sequence": sequence, "job": jobs.result(database, sequence)})
        )


@app.command()
def report(
    config: Config,
    out: Annotated[Path, typer.Option(help="A folder, for one HTML and one CSV file.")],
    day: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m-%d"], help="On which the shifts start. By default, today.")
    ] = None,
) -> None:
    """Write a day's shift reports."""
    from line_service.monitoring.shifts import as_csv, reports_on, working_day
    from line_service.settings import load_settings
    from line_service.store.database import connect
    from line_service.web.rendering import render

    settings = load_settings(config)
    date = day.date() if day else working_day(datetime.now(UTC), settings.shifts)
    reports = reports_on(connect(settings.data_dir), date, settings.shifts)
    out.mkdir(parents=True, exist_ok=True)
    (out / f"shifts-{date}.csv").write_bytes(as_csv(reports))
    (out / f"shifts-{date}.html").write_text(render("report-file.html", day=date, reports=reports), "utf-8")
    print(f"{out / f'shifts-{date}'}.html and .csv")


@app.command()
def regrade(
    data_dir: DataDir,
    recipe: Annotated[str, typer.Option(help="The recipe to try.")],
    dies: str = "ovals",
    product: Annotated[str | None, typer.Option(help="Only this product's sheets.")] = None,
    last: Annotated[int, typer.Option(min=1, help="Of the latest sheets.")] = 2000,
    as_json: Json = False,
) -> None:
    """Show how another recipe would move the grade mix and the punch count. Nothing is changed."""
    from line_service.grading.dies import Patcher
    from line_service.grading.planner import plan
    from line_service.grading.recipe import Recipe
    from line_service.grading.regrade import movement
    from line_service.store import sheets, state
    from line_service.store.database import connect

    database, rules, patcher = connect(data_dir), Recipe.load(recipe), Patcher.load(dies)
    for warning in rules.warnings():
        print(f"warning: {warning}", file=sys.stderr)
    stored = (record for _, record in sheets.between(database, state.last_sequence(database) - last + 1))
    table = movement(
        (each, plan(each, rules, patcher))
        for each in stored
        if each.outcome != "not_inspected" and product in (None, each.product)
    )
    if not table["now"]:
        raise UserError("no inspected sheets to regrade")
    conclude(table, True) if as_json else print_table(table)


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
    from line_service.cutter.protocol import Job

    print(json.dumps(Job.model_json_schema(mode="serialization"), indent=1))
