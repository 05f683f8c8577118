import pytest

import configs
from line_service.config.recipe import Recipe

EN = Recipe.load("en-635-2")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("largest_mm = 15", "largets_mm = 15", "did you mean 'largest_mm'"),
        ("largest_mm = 15", "largest_mm = -15", r"grades\.1\.limits\.sound_knots\.largest_mm"),
        ("largest_mm = 15", "largest_mm = 1,5", "not valid TOML"),
        ("limits.marks = { widest_mm = 15, longest_share = 0.25 }", "", "grade I has no rule for marks"),
        ('target = "I"', 'target = "X"', "unknown target"),
    ],
)
def test_a_mistake_in_a_recipe_is_named(tmp_path, old, new, message):
    (tmp_path / "r.toml").write_text(configs.locate("recipes", "en-635-2").read_text().replace(old, new, 1))
    with pytest.raises(configs.UserError, match=message):
        Recipe.load(tmp_path / "r.toml")


def test_a_windows_file_is_the_same_recipe_and_a_stricter_lower_grade_warns(tmp_path):
    text = configs.locate("recipes", "en-635-2").read_text()
    (tmp_path / "r.toml").write_text(text, "utf-8-sig", newline="\r\n")
    assert Recipe.load(tmp_path / "r.toml") == EN
    assert not any(Recipe.load(name).warnings() for name in configs.shipped("recipes"))
    (tmp_path / "r.toml").write_text(text.replace("largest_mm = 35", "largest_mm = 10"))
    assert Recipe.load(tmp_path / "r.toml").warnings() == ["en-635-2: II is stricter than I in sound_knots.largest_mm"]
