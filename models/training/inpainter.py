"""One trainer for every inpainting network. A recipe says which network, losses, critics and holes."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import PositiveFloat, field_validator
from torch import Tensor, nn

import configs
from configs import UserError
from models.bundle import Bundle, Manifest
from models.data.dataset import Dataset
from models.data.tiles import TileRecipe, Tiles
from models.inpainting.networks import Architecture
from models.inpainting.normalisation import TileNormalisation, initial_fill
from models.inpainting.trained import FinalStage
from models.runtime import export_graph
from models.training.critics import Critic, CriticRecipe
from models.training.losses import LOSSES, NEED_VGG, ForwardPass
from models.training.run import Run, Stage, Task
from models.training.vgg import Vgg
from models.weights_io import dump_weights, load_weights

Size = Literal["line", "paper"]
RECIPES = "training/inpainters"
_LARGEST_EXPORTED_BYTES = 2_500_000


class InpainterRecipe(Architecture, Stage):
    minutes: PositiveFloat
    seed: int = 0
    tiles: TileRecipe
    losses: dict[str, float]  # each term's weight; 0 turns it off
    critics: list[CriticRecipe] = []
    critic_width: int = 64
    vgg_weights: Path | None = None

    @field_validator("losses")
    @classmethod
    def _known_terms(cls, losses: dict[str, float]) -> dict[str, float]:
        for name in losses.keys() - LOSSES.keys():
            raise UserError(configs.unknown("loss", name, list(LOSSES)))
        return {name: weight for name, weight in losses.items() if weight}

    @classmethod
    def load(cls, name: str | Path, size: Size) -> "InpainterRecipe":
        table = _with_parents(configs.locate(RECIPES, name))
        sizes = {each: table.pop(each, {}) for each in ("line", "paper")}
        table = configs.merged(table, sizes[size])
        if isinstance(facts := table.get("shape", {}).get("facts"), str):  # the bundle carries the facts themselves
            table["shape"]["facts"] = configs.read(configs.locate("knowledge", facts)).get("facts")
        return cls.check(table, name)

    @property
    def architecture(self) -> Architecture:
        return Architecture(network=self.network, shape=self.shape, start=self.start)

    @property
    def needs_vgg(self) -> bool:
        return bool(NEED_VGG & self.losses.keys()) or any(critic.sees == "features" for critic in self.critics)


def _with_parents(path: Path) -> dict[str, Any]:
    """A recipe states only how it differs from the shipped one that it is `like`, or else from the defaults."""
    table = configs.read(path)
    if "like" in table:
        parent = configs.shipped(RECIPES).get(like := str(table.pop("like")))
        if not parent:
            raise UserError(f"{path}: {configs.unknown('recipe', like, list(configs.shipped(RECIPES)))}")
        return configs.merged(_with_parents(parent), table)
    return configs.merged(configs.read(configs.locate("training", "inpainter-defaults")), table)


class InpaintTask(Task):
    def __init__(self, recipe: InpainterRecipe, tiles: Tiles, vgg: Vgg | None) -> None:
        super().__init__()
        self.generator, self.vgg = recipe.build(), vgg
        self._critics = [Critic(critic, recipe.critic_width) for critic in recipe.critics]
        self.critics = nn.ModuleList(self._critics)
        self._recipe, self._tiles = recipe, tiles

    def forward_pass(self, count: int) -> ForwardPass:
        pictures, known = self._tiles.batch(count, next(self.parameters()).device)
        normalisation = TileNormalisation.of(pictures, known)
        truth, known = normalisation.normalise(pictures), normalisation.transpose(known)
        prediction = self.generator(initial_fill(truth, known, self._recipe.start), known, normalisation.colour)
        return ForwardPass(self.generator, self.vgg, normalisation, truth, known, prediction)

    def forward(self, progress: float) -> dict[str, Tensor]:
        result = self.forward_pass(self._recipe.batch)
        terms = {name: weight * LOSSES[name](result).float() for name, weight in self._recipe.losses.items()}
        for number, critic in enumerate(self._critics, 1):
            fooling, terms[f"critic_{number}"] = critic.play(result)
            terms[f"adversarial_{number}"] = critic.recipe.weight * fooling
        return terms

    def preview(self) -> NDArray[np.uint8]:
        """Rows of holed tiles, their fills and the truth."""
        result = self.forward_pass(6)
        rows = [
            result.normalisation.restore(row) for row in (result.truth * result.known, result.filled(), result.truth)
        ]
        return (torch.cat(list(torch.cat(rows, 2)), 2).clamp(0, 1) * 255).byte().permute(1, 2, 0).cpu().numpy()


def train_inpainter(recipe: InpainterRecipe, sets: dict[str, Dataset], base: Bundle | None, out: Path) -> None:
    """`sets` are named by their folders. Starts from the weights of `base`, if there is one."""
    plan = recipe.model_dump(mode="json", exclude={"shape"})
    plan["tiles"]["augment"].sort()
    entry = {"data": {name: data.fingerprint() for name, data in sets.items()}, "recipe": plan}
    history = base.manifest.history if base else []
    run = Run(out, [history, entry, recipe.shape], recipe.seed)
    vgg = Vgg().load(recipe.vgg_weights) if recipe.needs_vgg else None
    task = InpaintTask(recipe, Tiles(list(sets.values()), recipe.tiles, run.rng), vgg)
    if base:
        load_weights(task.generator, base.weights)
    samples = run.train("inpainter", task, recipe, 60 * recipe.minutes)
    if run.leads:
        history = [*history, entry | {"samples": samples}]
        manifest = Manifest(kind="inpainter", settings=recipe.architecture.model_dump(), history=history)
        exported(Bundle(manifest, dump_weights(task.generator), {})).save(out)
    run.finish()


def exported(bundle: Bundle) -> Bundle:
    """Adds a graph to a small LL-Net, the line's own model. The others stay in torch."""
    design = Architecture.check(bundle.manifest.settings, "the inpainter's manifest")
    if design.network != "llnet" or len(bundle.weights) > _LARGEST_EXPORTED_BYTES:
        return bundle
    load_weights(generator := design.build(), bundle.weights)
    example = torch.zeros(2, 3, 256, 256), torch.ones(2, 1, 256, 256), torch.zeros(2, 3, 1, 1)
    return replace(
        bundle, graphs={"generator": export_graph(FinalStage(generator), example, [(0, 2, 3), (0, 2, 3), (0,)])}
    )
