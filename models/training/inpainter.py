"""One trainer for every inpainting network. A recipe says which network, losses, critics and holes."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self, get_args

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, field_validator, model_validator
from torch import Tensor, nn

import configs
from configs import UserError
from models.bundle import Bundle, Manifest
from models.data.dataset import Dataset
from models.data.tiles import TileRecipe, Tiles
from models.inpainting.networks import Architecture
from models.inpainting.normalisation import TileNormalisation, initial_fill
from models.inpainting.trained import GRAPH_KEY, FinalStage
from models.runtime import export_graph
from models.training.critics import Critic, CriticRecipe
from models.training.losses import LOSSES, NEED_VGG, ForwardPass
from models.training.run import Run, Stage, Task, contact_sheet
from models.training.vgg import Vgg
from models.weights_io import dump_weights, load_weights

Size = Literal["line", "paper"]
RECIPES = "training/inpainters"
_LARGEST_EXPORTED_BYTES = 2_500_000
_PREVIEWS = 6


class InpainterRecipe(Architecture, Stage):
    """How to train an inpainter: its architecture, its optimiser, its tiles and its losses."""

    minutes: PositiveFloat
    seed: NonNegativeInt = 0
    tiles: TileRecipe
    losses: dict[str, float]  # each term's weight; 0 turns it off
    critics: list[CriticRecipe] = []
    critic_width: PositiveInt = 64
    vgg_weights: Path | None = None

    @field_validator("losses")
    @classmethod
    def _known_terms(cls, losses: dict[str, float]) -> dict[str, float]:
        for name in losses:
            if name not in LOSSES:
                raise UserError(configs.unknown("loss", name, list(LOSSES)))
        return {name: weight for name, weight in losses.items() if weight}

    @model_validator(mode="after")
    def _something_to_minimise(self) -> Self:
        if not self.losses and not self.critics:
            raise UserError("every loss is turned off, and there is no critic")
        return self

    @classmethod
    def load(cls, name: str | Path, size: Size) -> "InpainterRecipe":
        """`name` is a shipped recipe's, or a path. The table named `size` is laid over the rest."""
        table = _with_parents(configs.locate(RECIPES, name))
        sizes = {each: table.pop(each, {}) for each in get_args(Size)}
        if not isinstance(sizes[size], dict):
            raise UserError(f"{name}: {size} must be a table")
        table = configs.merged(table, sizes[size])
        shape = table.get("shape")
        if isinstance(shape, dict) and isinstance(shape.get("facts"), str):  # the bundle carries the facts themselves
            knowledge = configs.read(configs.locate("knowledge", shape["facts"]))
            shape["facts"] = knowledge.get("facts")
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
    if "like" not in table:
        defaults = configs.read(configs.locate("training", "inpainter-defaults"))
        return configs.merged(defaults, table)
    parent = str(table.pop("like"))
    recipes = configs.shipped(RECIPES)
    if parent not in recipes:
        raise UserError(f"{path}: {configs.unknown('recipe', parent, list(recipes))}")
    return configs.merged(_with_parents(recipes[parent]), table)


class InpaintTask(Task):
    """A generator and its critics, with the loss terms that a recipe names."""

    def __init__(self, recipe: InpainterRecipe, tiles: Tiles, vgg: Vgg | None) -> None:
        super().__init__()
        self.generator = recipe.build()
        self.vgg = vgg
        self._critics = [Critic(critic, recipe.critic_width) for critic in recipe.critics]
        self.critics = nn.ModuleList(self._critics)
        self._recipe = recipe
        self._tiles = tiles

    def forward_pass(self, count: int) -> ForwardPass:
        """Runs the generator on a new batch. `count` is as for `Tiles.batch`."""
        pictures, known = self._tiles.batch(count, self.device)
        normalisation = TileNormalisation.of(pictures, known)
        truth = normalisation.normalise(pictures)
        known = normalisation.transpose(known)
        start = initial_fill(truth, known, self._recipe.start)
        prediction = self.generator(start, known, normalisation.colour)
        return ForwardPass(self.generator, self.vgg, normalisation, truth, known, prediction)

    def forward(self, progress: float) -> dict[str, Tensor]:
        result = self.forward_pass(self._recipe.batch)
        self.last_batch_size = len(result.truth)
        terms = {name: weight * LOSSES[name](result).float() for name, weight in self._recipe.losses.items()}
        for number, critic in enumerate(self._critics, 1):
            generator_loss, critic_loss = critic.play(result)
            terms[f"critic_{number}"] = critic_loss
            terms[f"adversarial_{number}"] = critic.recipe.weight * generator_loss
        return terms

    def preview(self) -> NDArray[np.uint8]:
        """Rows of holed tiles, their fills and the truth."""
        result = self.forward_pass(_PREVIEWS)
        rows = [result.truth * result.known, result.filled(), result.truth]
        return contact_sheet([result.normalisation.restore(row) for row in rows])


def train_inpainter(recipe: InpainterRecipe, sets: dict[str, Dataset], base: Bundle | None, out: Path) -> None:
    """`sets` are named by their folders. Starts from the weights of `base`, if there is one."""
    plan = recipe.model_dump(mode="json", exclude={"shape"})
    plan["tiles"]["augment"].sort()  # a set has no order, and a run is known by its plan
    entry = {"data": {name: data.fingerprint() for name, data in sets.items()}, "recipe": plan}
    history = base.manifest.history if base else []
    run = Run(out, [history, entry, recipe.shape], recipe.seed)
    vgg = Vgg().load(recipe.vgg_weights) if recipe.needs_vgg else None
    task = InpaintTask(recipe, Tiles(list(sets.values()), recipe.tiles, run.rng), vgg)
    multiple_px = task.generator.multiple_px
    if any(side % multiple_px for side in recipe.tiles.sides_px):
        raise UserError(f"the recipe's tiles.sides_px must be multiples of {multiple_px} for this network")
    if base:
        load_weights(task.generator, base.weights, base.source)
    samples = run.train("inpainter", task, recipe, 60 * recipe.minutes)
    if run.leads:
        history = [*history, entry | {"samples": samples}]
        manifest = Manifest(kind="inpainter", settings=recipe.architecture.model_dump(), history=history)
        bundle = Bundle(manifest, dump_weights(task.generator), graphs={})
        with_graph(bundle).save(out)
    run.finish()


def with_graph(bundle: Bundle) -> Bundle:
    """Adds a graph to a small LL-Net, the line's own model. The others stay in torch."""
    architecture = Architecture.of(bundle)
    if architecture.network != "llnet" or len(bundle.weights) > _LARGEST_EXPORTED_BYTES:
        return bundle
    generator = architecture.build()
    load_weights(generator, bundle.weights)
    start = torch.zeros(2, 3, 256, 256)
    known = torch.ones(2, 1, 256, 256)
    colour = torch.zeros(2, 3, 1, 1)
    graph = export_graph(FinalStage(generator), (start, known, colour), free_axes=[(0, 2, 3), (0, 2, 3), (0,)])
    return replace(bundle, graphs={GRAPH_KEY: graph})
