import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from line_service.simulation import sheets


def test_help_imports_nothing_heavy():
    code = "import sys, line_service.cli; print({'numpy', 'torch', 'pydantic', 'cv2'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_the_version_is_the_projects(veneer):
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    assert veneer("--version").out == f"veneer {project['version']}\n"


def test_a_bug_keeps_its_traceback(veneer, tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "render", lambda *_: int("a bug"))
    with pytest.raises(ValueError, match="a bug"):
        veneer("simulate", "--out", tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("calibrate cutter a.png --config demo --out c.json --at 1,x", "not '1,x'"),
        ("calibrate cutter a.png --config demo --out c.json --at nan,1", "not 'nan,1'"),
        ("calibrate board --out board.doc", "must end in .pdf or .png"),
        ("dataset check . --rename knot", "OLD=NEW"),
        ("records --data-dir .", "cannot be opened"),
    ],
)
def test_bad_input_gets_one_line(veneer, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "line.sqlite").write_text("not a database" * 99)
    (said,) = veneer(*arguments.split(), status=2).err.splitlines()
    assert message in said


def test_a_variable_that_is_not_json_is_named(veneer, monkeypatch):
    monkeypatch.setenv("VENEER_PRODUCTS", "{")
    assert "products" in veneer("run", "--config", "demo", status=2).err
