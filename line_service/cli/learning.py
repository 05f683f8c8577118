"""Commands for data sets, training and evaluation."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from line_service.cli.common import (
    Complaints,
    Data,
    DataDir,
    Detector,
    Json,
    Out,
    Renames,
    Scale,
    conclude,
    group,
    positive,
    print_table,
    renames,
)
from line_service.runtime.tuning import keep_freed_memory

app = group()
train = group("Train a model, or fine-tune what ships.")
dataset = group("Export and check data sets.")
app.add_typer(train, name="train")
app.add_typer(dataset, name="dataset")

Minutes = Annotated[float | None, typer.Option(callback=positive, help="The time budget. By default, the recipe's.")]
Fresh = Annotated[bool, typer.Option("--fresh", help="Start from random weights.")]
Base = Annotated[
    str | None, typer.Option("--from", metavar="BUNDLE", help="What to fine-tune. By default, what ships.")
]


@train.command()
def detector(
    data: Data,
    out: Out,
    minutes: Minutes = None,
    mm_per_px: Scale = 0.686,
    base: Base = None,
    fresh: Fresh = False,
    recipe: Annotated[str | None, typer.Option(help="By default detector-finetune, or with --fresh detector.")] = None,
    rename: Renames = None,
) -> None:
    """Train a detector on labelled pictures. Run it again to resume."""
    from line_service.retraining.datasets import LabelledFolders
    from line_service.retraining.train import make_detector

    keep_freed_memory()
    start = None if fresh else base or "detector"
    if bundle := make_detector(LabelledFolders(data, mm_per_px, renames(rename)), out, start, recipe, minutes):
        classes = " ".join(bundle.manifest.kinds)
        conclude({"bundle": str(out), "classes": classes, **bundle.manifest.scores}, as_json=False)


@train.command()
def inpainter(
    data: Data,
    out: Out,
    minutes: Minutes = None,
    model: Annotated[str, typer.Option(help="A training recipe: see `veneer example`.")] = "llnet",
    size: Literal["line", "paper"] = "line",
    mm_per_px: Scale = 0.686,
    base: Base = None,
    fresh: Fresh = False,
) -> None:
    """Train an inpainter on pictures of wood. Defects are left out: by their labels, or else by the detector."""
    from line_service.retraining.train import inpainter_to_fine_tune, make_inpainter

    keep_freed_memory()
    start = None if fresh else base or inpainter_to_fine_tune(model, size)
    make_inpainter(data, mm_per_px, out, start, model, size, minutes)
    print(f"bundle: {out}")


@app.command()
def adapt(
    paths: Annotated[list[Path], typer.Argument(help="Pictures of good wood.")],
    mm_per_px: Scale,
    out: Out,
    detector: Detector = "detector",
) -> None:
    """Stop false calls on a new species, with no labels."""
    from models.data.pictures import find_pictures

    files = find_pictures(paths)
    from line_service.retraining.adapt import adapt_to_files

    keep_freed_memory()
    before, after = adapt_to_files(files, mm_per_px, detector, out)
    print(f"{out}: calls on these pictures went from {before} to {after}. Now check it on other sheets.")


@app.command()
def evaluate(
    data: Data,
    out: Annotated[Path, typer.Option(help="The HTML file.")],
    detector: Detector = "detector",
    mm_per_px: Scale = 0.686,
    rename: Renames = None,
    as_json: Json = False,
) -> None:
    """Score a detector on labelled pictures, and write a report."""
    from line_service.retraining.datasets import LabelledFolders
    from line_service.retraining.prove import write_evaluation

    conclude(write_evaluation(detector, LabelledFolders(data, mm_per_px, renames(rename)), out), as_json)


@app.command()
def compare(
    data: Data,
    test: Annotated[list[Path], typer.Option(help="Other wood, to score on. May be repeated.")],
    out: Out,
    minutes: Annotated[float, typer.Option(callback=positive, help="Of training, for each model.")] = 2,
    model: Annotated[list[str] | None, typer.Option(help="May be repeated. By default, all.")] = None,
    size: Literal["line", "paper"] = "line",
    tiles: Annotated[int, typer.Option(min=1, help="For each shape and size of hole.")] = 6,
) -> None:
    """Train every inpainter for the same time, and compare them as the papers do. Run it again to resume."""
    from line_service.retraining.train import compare_inpainters

    keep_freed_memory()
    rows = compare_inpainters(data, test, out, model or [], size, minutes, tiles)
    figures = next(iter(rows.values()))
    print_table({figure: {name: row[figure] for name, row in rows.items()} for figure in figures})
    print(out / "report.html")


@dataset.command()
def export(
    data_dir: DataDir, out: Out, everything: Annotated[bool, typer.Option("--all", help="Recent sheets too.")] = False
) -> None:
    """Write the flagged, unsure and sampled sheets as COCO, model-labelled."""
    from line_service.retraining import collect
    from line_service.store.database import connect
    from line_service.store.pictures import Keep

    count = collect.export(connect(data_dir), data_dir, Keep.RECENT if everything else Keep.SAMPLE, out)
    print(f"{count} sheets in {out}")


@dataset.command()
def check(folders: list[Path], rename: Renames = None) -> None:
    """Name unreadable files, stray labels, duplicates across splits and empty classes."""
    from collections import Counter

    from models.data.audit import audit, label_counts
    from models.data.dataset import load_readable

    data = load_readable(folders, renames=renames(rename))
    splits = Counter(sample.split for sample in data.samples)
    print_table({split: {"pictures": count, **label_counts(data.part(split))} for split, count in splits.items()})
    complain = Complaints()
    for fault in audit(data):
        complain(fault)
    complain.exit()
