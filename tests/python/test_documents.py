"""Every Python snippet in the README, the changelog and the manual."""

import doctest
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
# A block marked `python` runs, and one with prompts is a doctest. The blocks of a page share their
# names. `python cuda` marks one for a GPU.
BLOCK = re.compile(r"^```python( cuda)?\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def pages():
    for page in PAGES:
        blocks = BLOCK.findall(page.read_text())
        if on_cpu := [source for needs_gpu, source in blocks if not needs_gpu]:
            yield pytest.param(on_cpu, id=page.name)
        if len(on_cpu) < len(blocks):
            sources = [source for _, source in blocks]
            yield pytest.param(sources, id=f"{page.name}-cuda", marks=pytest.mark.cuda)


@pytest.mark.parametrize("sources", list(pages()))
def test_snippets(sources, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "snippet"}
    for source in sources:
        if source.startswith(">>>"):
            example = doctest.DocTestParser().get_doctest(source, names, "snippet", None, 0)
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
            assert runner.run(example, clear_globs=False).failed == 0
            names = example.globs
        else:
            exec(source, names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_example_escapes_by_its_mark(page):
    """Those in C and C++ are run by tests/package/run_snippets.py."""
    known = {"python", "python cuda", "c", "cpp", "cpp cuda", "sh", "cmake"}
    fences = re.findall(r"^( *)```(.*)$", page.read_text(), re.MULTILINE)
    assert set(fences[::2]) <= {("", mark) for mark in known}
