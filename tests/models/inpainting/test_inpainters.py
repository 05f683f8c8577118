"""One suite over every inpainter."""

import numpy as np
import pytest
import torch

import configs
from models.bundle import Bundle, Manifest, shipped
from models.data.dataset import Dataset, Sample
from models.data.tiles import Tiles
from models.evaluation.fills import measure
from models.inpainting.registry import names, open_inpainter
from models.inpainting.trained import TrainedInpainter
from models.training import losses
from models.training.inpainter import RECIPES, InpainterRecipe, InpaintTask
from models.training.optimiser import Optimiser
from models.training.vgg import Vgg
from models.weights_io import dump_weights
from tests.helpers import scene

CPU = torch.device("cpu")
WOOD = scene(flaws_per_sheet=0).picture[60:-60, 60:-60]
TRAINABLE = list(configs.shipped(RECIPES))


def bundle_of(recipe, generator):
    return Bundle(Manifest(kind="inpainter", settings=recipe.architecture.model_dump()), dump_weights(generator), {})


def task_for(recipe, vgg=None):
    torch.manual_seed(0)
    data = Dataset(["background"], [Sample.of("wood", WOOD, np.zeros(WOOD.shape[:2], np.uint8))])
    tiles = recipe.tiles.model_copy(update={"sides_px": [max(64, recipe.build().multiple_px)]})
    return InpaintTask(recipe.model_copy(update={"batch": 2}), Tiles([data], tiles, np.random.default_rng(0)), vgg)


@pytest.fixture(params=[*names(), "llnet+grain", *(f"untrained {name}" for name in TRAINABLE if name not in shipped())])
def inpainter(request):
    if not request.param.startswith("untrained"):
        return open_inpainter(request.param, CPU)
    recipe = InpainterRecipe.load(request.param.split()[1], "line")
    return TrainedInpainter(bundle_of(recipe, recipe.build()), CPU)


@pytest.mark.parametrize(("count", "height", "width"), [(1, 64, 64), (3, 37, 90)])
def test_known_pixels_stay_and_what_was_in_the_hole_does_not_matter(inpainter, count, height, width):
    pictures = np.stack([WOOD[40 * n :][:height, :width] for n in range(count)]).astype(np.float32) / 255
    holes = np.zeros((count, height, width), bool)
    holes[:, 8:24, 20:40] = holes[0, :5, :9] = True
    filled = inpainter.fill(pictures, holes)
    assert np.array_equal(filled[~holes], pictures[~holes])
    assert np.array_equal(filled, inpainter.fill(np.where(holes[..., None], np.float32(1), pictures), holes))
    assert np.abs(filled - pictures)[holes].mean() < 0.15


@pytest.mark.parametrize("name", TRAINABLE)
def test_each_of_the_papers_loss_terms_moves_the_generator_and_critics_keep_to_their_side(name, monkeypatch):
    paper = InpainterRecipe.load(name, "paper")
    recipe = InpainterRecipe.load(name, "line").model_copy(update={"losses": paper.losses, "critics": paper.critics})
    task = task_for(recipe, Vgg())
    for layer in task.vgg.features:
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight)
    monkeypatch.setattr(losses, "_MARGIN", 2)  # so that it is not met by chance

    def reaches(term, module):
        weights = list(module.parameters())
        slopes = torch.autograd.grad(term, weights, retain_graph=True, allow_unused=True) if weights else []
        return any(slope is not None and slope.abs().sum() > 0 for slope in slopes)

    terms = task(0)
    assert len(terms) == len(paper.losses) + 2 * len(paper.critics)
    for key, term in terms.items():
        assert (reaches(term, task.generator), reaches(term, task.critics)) == (
            not key.startswith("critic"),
            key.startswith("critic"),
        ), key


@pytest.mark.parametrize("name", TRAINABLE)
def test_a_few_steps_lower_the_loss_and_the_bundle_agrees(name, tmp_path):
    task = task_for(recipe := InpainterRecipe.load(name, "line"))
    batch = [part.clamp(0, 1) for part in task._tiles.batch(2, CPU)]
    task._tiles.batch = lambda *_: batch
    optimiser, totals = Optimiser(task, 5e-4, 0, True), []
    for _ in range(8):
        totals.append(sum(task(0.2).values()))
        optimiser.step(totals[-1], 0.2)
    assert totals[-1] < totals[0]

    bundle_of(recipe, task.generator).save(tmp_path / "bundle")
    result = task.forward_pass(2)
    loaded = open_inpainter(str(tmp_path / "bundle"), CPU).fill(
        batch[0].permute(0, 2, 3, 1).numpy(), batch[1][:, 0].numpy() == 0
    )
    assert (
        np.abs(
            loaded - result.normalisation.restore(result.filled()).clamp(0, 1).permute(0, 2, 3, 1).detach().numpy()
        ).max()
        < 2 / 255
    )


def test_the_papers_parameter_counts():
    with torch.device("meta"):
        lbam, llnet = (
            sum(p.numel() for p in InpainterRecipe.load(name, "paper").build().parameters())
            for name in ("lbam", "llnet")
        )
    assert lbam == 68_304_948
    assert 16.66e6 <= llnet <= 16.67e6 and round(100 * (1 - llnet / lbam), 1) == 75.6


@pytest.mark.parametrize("sideways", [False, True])
def test_the_lines_model_draws_grain_where_the_others_smear(sideways):
    truth = (WOOD.transpose(1, 0, 2) if sideways else WOOD)[:256, :256].astype(np.float32) / 255
    hole = np.pad(np.ones((90, 90), bool), 83)
    line, plain, peer = (
        measure(open_inpainter(name, CPU).fill(truth[None], hole[None])[0], truth, hole)
        for name in ("llnet+grain", "llnet", "diffusion")
    )
    assert line["grain_error"] < 0.25 < plain["grain_error"]
    assert plain["hole_psnr"] > peer["hole_psnr"] + 1


def test_shipped_weights_stay_small():
    assert sum(file.stat().st_size for folder in shipped().values() for file in folder.iterdir()) < 25e6
