"""Commands for data sets, training and evaluation."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from configs import UserError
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
    keep_freed_memory,
    positive,
    print_table,
    renames,
)

app, train, dataset = group(), group("Train a model, or fine-tune what ships."), group("Export and check data sets.")
app.add_typer(train, name="train")
app.add_typer(dataset, name="dataset")

Size = StrEnum("Size", ["line", "paper"])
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
    from models.bundle import Bundle, check_destination
    from models.data.dataset import BACKGROUND, load
    from models.detection.preprocessing import DetectorInput

    check_destination(out)
    start = None if fresh else Bundle.open(base or "detector", "detector")
    from models.training.detector import DetectorRecipe, train_detector

    keep_freed_memory()
    plan = DetectorRecipe.load(recipe or ("detector" if fresh else "detector-finetune"))
    scale = start.manifest.settings["mm_per_px"] if start else plan.mm_per_px
    plan = plan.model_copy(update={"minutes": minutes or plan.minutes, "mm_per_px": scale})
    found = load(
        data,
        start.manifest.settings["classes"] if start else [BACKGROUND],
        renames(rename),
        partial(DetectorInput.of_whole, zoom=mm_per_px / scale),
    )
    if bundle := train_detector(plan, *found.for_training(), start, out):
        conclude({"bundle": str(out), "classes": " ".join(found.classes[1:]), **bundle.manifest.scores}, False)


@train.command()
def inpainter(
    data: Data,
    out: Out,
    minutes: Minutes = None,
    model: Annotated[str, typer.Option(help="A training recipe: see `veneer example`.")] = "llnet",
    size: Size = Size.line,
    mm_per_px: Scale = 0.686,
    base: Base = None,
    fresh: Fresh = False,
) -> None:
    """Train an inpainter on pictures of wood. Defects are left out: by their labels, or else by the detector."""
    from models.bundle import Bundle, check_destination, shipped

    check_destination(out)
    start = (
        None
        if fresh or not (base or (model in shipped() and size == Size.line))
        else Bundle.open(base or model, "inpainter")
    )
    from models.training.clear_sets import clear_sets
    from models.training.inpainter import InpainterRecipe, train_inpainter

    keep_freed_memory()
    plan = InpainterRecipe.load(model, "paper" if size == Size.paper else "line")
    tuning = {**start.manifest.settings, "rate": plan.rate / 4} if start else {}
    train_inpainter(
        plan.model_copy(update={"minutes": minutes or plan.minutes, **tuning}), clear_sets(data, mm_per_px), start, out
    )
    print(f"bundle: {out}")


@app.command()
def adapt(
    paths: Annotated[list[Path], typer.Argument(help="Pictures of good wood.")],
    mm_per_px: Scale,
    out: Out,
    detector: Detector = "detector",
) -> None:
    """Stop false calls on a new species, with no labels."""
    from models.bundle import Bundle, check_destination
    from models.data.pictures import find_pictures, read_rgb

    check_destination(out)
    files, start = find_pictures(paths), Bundle.open(detector, "detector")
    from line_service.record import NotInspectedError
    from line_service.retraining.adapt import adapt as adapted
    from line_service.retraining.adapt import good_wood
    from models.detection.detector import Detector as Model
    from models.runtime import best_device

    keep_freed_memory()
    before, woods = Model.load(start, device := best_device()), []
    for file in files:
        try:
            woods.append(good_wood(read_rgb(file), mm_per_px, before))
        except NotInspectedError as refusal:
            raise UserError(f"{file} cannot be used: {refusal}") from None
    (bundle := adapted(start, woods, device)).save(out)
    counts = [
        sum(call.passes for wood in woods for call in model.detect(wood))
        for model in (before, Model.load(bundle, device))
    ]
    print(f"{out}: calls on these pictures went from {counts[0]} to {counts[1]}. Now check it on other sheets.")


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
    from models.bundle import Bundle
    from models.data.dataset import load
    from models.detection.detector import Detector as Model
    from models.detection.preprocessing import DetectorInput
    from models.evaluation.detector_report import evaluate as report
    from models.runtime import best_device

    model = Model.load(Bundle.open(detector, "detector"), best_device())
    test = load(
        data,
        model.settings.classes,
        renames(rename),
        partial(DetectorInput.of_whole, zoom=mm_per_px / model.settings.mm_per_px),
    ).for_testing()
    conclude(report(model, test, out), as_json)


@app.command()
def compare(
    data: Data,
    test: Annotated[list[Path], typer.Option(help="Other wood, to score on. May be repeated.")],
    out: Out,
    minutes: Annotated[float, typer.Option(callback=positive, help="Of training, for each model.")] = 2,
    model: Annotated[list[str] | None, typer.Option(help="May be repeated. By default, all.")] = None,
    size: Size = Size.line,
    tiles: Annotated[int, typer.Option(min=1, help="For each shape and size of hole.")] = 6,
) -> None:
    """Train every inpainter for the same time, and compare them as the papers do. Run it again to resume."""
    import configs
    from models.evaluation.comparison import compare as report
    from models.inpainting.registry import open_inpainter
    from models.runtime import best_device
    from models.training.clear_sets import clear_sets
    from models.training.inpainter import RECIPES, InpainterRecipe, train_inpainter

    keep_freed_memory()
    trained, untrained = list(configs.shipped(RECIPES)), ["rough", "bp", "diffusion", "patchmatch"]
    for name in set(model or []) - {*trained, *untrained}:
        raise UserError(configs.unknown("model", name, trained + untrained))
    held_out, sets, models = (
        [each.for_testing() for each in clear_sets(test, 0.686, "test").values()],
        clear_sets(data, 0.686),
        {},
    )
    for name in model or trained + untrained:
        bundle = out / f"{name}-{size}-{minutes:g}min"
        if name in trained and not bundle.exists():
            recipe = InpainterRecipe.load(name, "paper" if size == Size.paper else "line")
            train_inpainter(recipe.model_copy(update={"minutes": minutes}), sets, None, bundle)
        models[name] = open_inpainter(str(bundle) if name in trained else name, best_device())
    rows = report(models, held_out, tiles, f"Each network was trained for {minutes:g} minutes at {size} size.", out)
    print_table({key: {name: row[key] for name, row in rows.items()} for key in next(iter(rows.values()))})
    print(out / "report.html")


@dataset.command()
def export(
    data_dir: DataDir, out: Out, everything: Annotated[bool, typer.Option("--all", help="Recent sheets too.")] = False
) -> None:
    """Write the flagged, unsure and sampled sheets as COCO, model-labelled."""
    from line_service.retraining.collect import export as write
    from line_service.store.database import connect
    from line_service.store.pictures import Keep

    print(f"{write(connect(data_dir), data_dir, Keep.RECENT if everything else Keep.SAMPLE, out)} sheets in {out}")


@dataset.command()
def check(folders: list[Path], rename: Renames = None) -> None:
    """Name unreadable files, stray labels, duplicates across splits and empty classes."""
    from collections import Counter

    from models.data.audit import audit, label_counts
    from models.data.dataset import load_readable

    data, complain = load_readable(folders, renames=renames(rename)), Complaints()
    splits = Counter(sample.split for sample in data.samples)
    print_table({split: {"pictures": count, **label_counts(data.part(split))} for split, count in splits.items()})
    for fault in audit(data):
        complain(fault)
    complain.exit()
