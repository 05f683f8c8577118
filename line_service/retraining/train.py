"""What the training commands do: choose a starting point and a recipe, read the data, and train."""

from pathlib import Path
from typing import Any

import configs
from configs import UserError
from line_service.retraining.datasets import LabelledFolders
from models.bundle import Bundle, check_destination, shipped
from models.data.dataset import BACKGROUND
from models.evaluation.comparison import compare
from models.evaluation.html import Rows
from models.inpainting.networks import Architecture
from models.inpainting.registry import open_inpainter
from models.runtime import best_device
from models.training.clear_sets import clear_sets
from models.training.detector import DetectorRecipe, train_detector
from models.training.inpainter import RECIPES, InpainterRecipe, Size, train_inpainter

_UNTRAINED = ["rough", "bp", "diffusion", "patchmatch"]
_FINE_TUNING_RATE = 0.25  # of an inpainter's recipe's
_COMPARISON_MM_PER_PX = 0.686


def make_detector(
    data: LabelledFolders, out: Path, base: str | None, recipe_name: str | None, minutes: float | None
) -> Bundle | None:
    """With no `base`, from random weights. Only the leading process gets the bundle."""
    check_destination(out)
    start = Bundle.open(base, "detector") if base else None
    recipe = DetectorRecipe.load(recipe_name or ("detector-finetune" if start else "detector"))
    known: dict[str, Any] = (
        start.manifest.settings if start else {"mm_per_px": recipe.mm_per_px, "classes": [BACKGROUND]}
    )
    recipe = recipe.model_copy(update={"minutes": minutes or recipe.minutes, "mm_per_px": known["mm_per_px"]})
    training, validation = data.load(known["mm_per_px"], known["classes"]).for_training()
    return train_detector(recipe, training, validation, start, out)


def inpainter_to_fine_tune(model: str, size: Size) -> str | None:
    """The shipped bundle that a recipe made, if there is one."""
    return model if model in shipped() and size == "line" else None


def make_inpainter(
    folders: list[Path], mm_per_px: float, out: Path, base: str | None, model: str, size: Size, minutes: float | None
) -> None:
    """With no `base`, from random weights."""
    check_destination(out)
    start = Bundle.open(base, "inpainter") if base else None
    recipe = InpainterRecipe.load(model, size)
    changes = {"minutes": minutes or recipe.minutes}
    if start:
        changes |= {**dict(Architecture.of(start)), "rate": recipe.rate * _FINE_TUNING_RATE}
    train_inpainter(recipe.model_copy(update=changes), clear_sets(folders, mm_per_px), start, out)


def compare_inpainters(
    data: list[Path], test: list[Path], out: Path, names: list[str], size: Size, minutes: float, tiles: int
) -> Rows:
    """With no `names`, all of them. A network that is already in `out` is not trained again."""
    trainable = list(configs.shipped(RECIPES))
    known = trainable + _UNTRAINED
    if strangers := [name for name in names if name not in known]:
        raise UserError(configs.unknown("model", strangers[0], known))
    held_out = [each.for_testing() for each in clear_sets(test, _COMPARISON_MM_PER_PX, "test").values()]
    training = clear_sets(data, _COMPARISON_MM_PER_PX)
    inpainters = {}
    for name in names or known:
        bundle = out / f"{name}-{size}-{minutes:g}min"
        if name in trainable and not bundle.exists():
            recipe = InpainterRecipe.load(name, size).model_copy(update={"minutes": minutes})
            train_inpainter(recipe, training, None, bundle)
        inpainters[name] = open_inpainter(str(bundle) if name in trainable else name, best_device())
    note = f"Each network was trained for {minutes:g} minutes at {size} size."
    return compare(inpainters, held_out, tiles, note, out)
