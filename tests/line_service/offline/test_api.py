import doctest
import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import line_service
from tests.helpers import scene

SHEET = scene(3, flaws_per_sheet=12).picture


def test_the_page_of_examples_runs(tmp_path, monkeypatch):
    page = (Path(__file__).parents[3] / "docs" / "python.md").read_text()
    examples = "\n".join(re.findall(r"```pycon\n(.*?)```", page, re.DOTALL))
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(examples, {}, "python.md", None, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert tried > 10 and not failed


def test_it_saves_what_the_command_does(veneer, tmp_path):
    Image.fromarray(SHEET).save(tmp_path / "a.png")
    veneer("inspect", tmp_path / "a.png", "--mm-per-px", 0.686, "--recipe", "patch-all", "--out", tmp_path / "command")
    line_service.inspect(tmp_path / "a.png", mm_per_px=0.686, recipe="patch-all").save(str(tmp_path / "api"))

    def contents(folder):
        files = {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*.*")}
        return files | {"a.json": json.loads(files["a.json"]) | {"seconds": None}}

    assert "templates/a.1.png" in contents(tmp_path / "api")
    assert contents(tmp_path / "api") == contents(tmp_path / "command")


def test_arrays_of_any_usual_form_give_one_result():
    inspector = line_service.PictureInspector(mm_per_px=0.686, templates=False)
    forms = [SHEET.astype(np.uint16) * 257, np.dstack([SHEET, SHEET[..., 0]]), np.asfortranarray(SHEET)]
    forms += [Image.fromarray(SHEET), SHEET[..., ::-1].copy()[..., ::-1]]
    wanted = inspector.inspect(SHEET).record.defects
    assert wanted and all(inspector.inspect(form).record.defects == wanted for form in forms)


def test_a_name_stays_text_in_a_notebook_and_in_a_path(tmp_path):
    result = line_service.PictureInspector(mm_per_px=0.686).inspect(SHEET, "../<b>")
    assert "../&lt;b&gt;" in result._repr_html_() and "data:image/jpeg" in result._repr_html_()
    with pytest.raises(line_service.UserError, match="cannot be a file's"):
        result.save(tmp_path)


@pytest.mark.parametrize(
    ("picture", "options", "message"),
    [
        (SHEET, {}, "mm_per_px"),
        (SHEET, {"mm_per_px": 0.686, "recipie": "ps-1"}, "did you mean 'recipe'"),
        (SHEET, {"mm_per_px": 0.686, "recipe": "ps1"}, "did you mean 'ps-1'"),
        (SHEET / 255, {"mm_per_px": 0.686}, "float64"),
        (SHEET.transpose(2, 0, 1), {"mm_per_px": 0.686}, r"shape \(3, 640, 640\)"),
        (None, {"mm_per_px": 0.686}, "shape"),
    ],
)
def test_a_mistake_is_named(picture, options, message):
    with pytest.raises(line_service.UserError, match=message):
        line_service.inspect(picture, **options)


def test_inpaint_returns_a_filled_copy():
    wood = scene(flaws_per_sheet=0).picture[100:300, 100:300]
    mask = np.pad(np.ones((40, 40), bool), 80)
    holed = wood * ~mask[..., None]
    filled = line_service.inpaint(holed, mask, model="llnet")
    assert not holed[mask].any() and np.array_equal(filled[~mask], wood[~mask])
    assert np.abs(filled.astype(int) - wood)[mask].mean() < 12
