"""The examples in the README and under docs/ run as written."""

import re
import runpy

import pytest

from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CODE = {
    page.name: re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S) for page in PAGES
}


@pytest.mark.parametrize("page", [page for page, blocks in CODE.items() if blocks])
def test_page(page):
    exec(compile("\n".join(CODE[page]), page, "exec"), {"__name__": "example"})


def test_concrete_example(capsys):
    runpy.run_path(ROOT / "docs/examples/concrete.py")
    printed = capsys.readouterr().out
    assert "3.706 MPa" in printed
    assert "R2 0.6155" in printed
