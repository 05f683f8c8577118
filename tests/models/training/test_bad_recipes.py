import pytest
import torch
from safetensors.torch import save

from configs import UserError
from models.training.inpainter import InpainterRecipe
from models.training.vgg import Vgg


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("line = 3", "line must be a table"),
        ("line.shape = 3", "shape"),
        ("seed = -1", "seed"),
        ("line.tiles.hole_share = [0.5, 0.1]", "smaller share must come first"),
        ("line.losses.psnr = 0", "every loss is turned off"),
    ],
)
def test_a_bad_recipe_is_named(tmp_path, text, cause):
    (tmp_path / "mine.toml").write_text(f'like = "llnet"\n{text}')
    with pytest.raises(UserError, match=rf"mine\.toml.*{cause}"):
        InpainterRecipe.load(tmp_path / "mine.toml", "line")


@pytest.mark.parametrize("changes", [{"width": -1}, {"levels": 0}, {"depth": 3}])
def test_a_shape_that_builds_no_network_is_refused(changes):
    recipe = InpainterRecipe.load("llnet", "line")
    with pytest.raises(UserError, match="does not fit the network llnet"):
        recipe.model_copy(update={"shape": recipe.shape | changes}).build()


@pytest.mark.parametrize("content", [b"", b"rubbish" * 9, save({"other": torch.zeros(1)})], ids=range(3))
def test_an_unreadable_vgg_file_is_named(tmp_path, content):
    (tmp_path / "vgg.safetensors").write_bytes(content)
    with pytest.raises(UserError, match=r"vgg\.safetensors is not VGG-16"):
        Vgg().load(tmp_path / "vgg.safetensors")
