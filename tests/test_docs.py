"""The examples in the README and under docs/ run as written."""

import inspect
import re
import runpy

import pytest
from matplotlib import pyplot

import pyml
from tests.support import ROOT, run_python

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CODE = {
    page.name: re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S) for page in PAGES
}
# The blocks with such an import run in tests/interop, whose environment has those libraries.
NEEDS_INTEROP = re.compile(r"^(import|from) (mlflow|scanpy|shap)\b", re.MULTILINE)


def run_blocks(blocks, page):
    exec(compile("\n".join(blocks), page, "exec"), {"__name__": "example"})
    pyplot.close("all")


@pytest.mark.parametrize("page", [page for page, blocks in CODE.items() if blocks])
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_blocks([block for block in CODE[page] if not NEEDS_INTEROP.search(block)], page)


def test_downstream_example(capsys):
    runpy.run_path(ROOT / "docs/examples/downstream.py")
    assert re.search(r"accuracy 0\.9\d\n\[\[0\.9[89]", capsys.readouterr().out)


def test_optional_libraries_load_only_on_use():
    code = """
import sys
sys.modules.update(dict.fromkeys(["pandas", "matplotlib", "dask", "polars", "pyarrow"]))
sys.modules.update(onnx=None, shap=None)
import pyml
for call in (
    lambda: pyml.read_csv("a.csv"),
    lambda: pyml.plot.predicted_against_actual([0], [1]),
    lambda: pyml.export.to_onnx(None),
    lambda: pyml.export.to_shap(None, None),
):
    try:
        call()
    except ImportError as error:
        print(error)
"""
    asked_for = re.findall(r"pip install (\w+)", run_python(code).stdout)
    assert asked_for == ["pandas", "matplotlib", "onnx", "shap"]


def test_concrete_example(capsys):
    runpy.run_path(ROOT / "docs/examples/concrete.py")
    printed = capsys.readouterr().out
    assert "3.706 MPa" in printed
    assert "R2 0.6155" in printed
    scores = [float(line.split()[1]) for line in printed.splitlines()[-3:]]
    assert scores == pytest.approx([0.60, 0.91, 0.95], abs=0.015)


def test_credit_example(capsys):
    runpy.run_path(ROOT / "docs/examples/credit.py")
    assert re.search(r"stacked +log loss 0\.4", capsys.readouterr().out)


def python_names(page):
    """The code in the `pyml` column of a page's tables."""
    column = None
    for line in (ROOT / "docs" / page).read_text("utf-8").splitlines():
        cells = [cell.strip() for cell in line.split("|")]
        if "pyml" in cells:
            column = cells.index("pyml")
        elif line.startswith("|"):
            yield from re.findall(r"`([^`]+)`", cells[column])


def members(owner):
    """What an object has, or will have once it is fitted."""
    declared = (inspect.get_annotations(base) for base in getattr(owner, "__mro__", ()))
    return {*dir(owner), *(name for annotations in declared for name in annotations)}


@pytest.mark.parametrize("page", ["from-yishape.md", "from-scikit-learn.md"])
def test_every_python_name_exists(page):
    """A name is dotted from `pyml`; after a leading dot, it belongs to the last class named."""
    names, last_class = list(python_names(page)), None
    assert len(names) > 10
    for code in names:
        path, arguments = re.fullmatch(r"([\w.]+)(.*)", code).groups()
        owner = last_class if path.startswith(".") else pyml
        for part in path.strip(".").split("."):
            assert part in members(owner), code
            owner = getattr(owner, part, None)
            last_class = (
                owner if inspect.isclass(owner) and not path.startswith(".") else last_class
            )
        if arguments.startswith("(") and not path.endswith("set_params"):
            parameters = inspect.signature(owner).parameters
            assert set(re.findall(r"(\w+)=", arguments)) <= set(parameters), code
