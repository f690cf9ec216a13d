"""The examples in the docstrings, the manual and the README print what they say."""

import doctest
import importlib
import pkgutil
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import nearstat

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if ">>>" in page.read_text("utf-8")
]
OPTIONS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def test_docstrings():
    names = [module.name for module in pkgutil.walk_packages(nearstat.__path__, "nearstat.")]
    results = [
        doctest.testmod(importlib.import_module(name), optionflags=OPTIONS) for name in names
    ]
    assert sum(result.attempted for result in results) > 20
    assert not any(result.failed for result in results)


@pytest.mark.parametrize("name", nearstat.__all__)
def test_the_reference_has_each_name_with_its_own_summary(name):
    member, page = getattr(nearstat, name), (ROOT / "docs/api.md").read_text("utf-8")
    assert f"::: nearstat.{name}" in page
    if callable(member):
        summary = member.__doc__.splitlines()[0].replace("``", "`").replace("|", r"\|")
        assert f"| `{name}` | {summary} |" in page
        assert "See Also" in member.__doc__


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # Some pages save their figures.
    plt.switch_backend("agg")
    text = page.read_text("utf-8").replace("```", "\n")
    examples = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    assert doctest.DocTestRunner(optionflags=OPTIONS).run(examples).failed == 0
    plt.close("all")
