"""Every example in the README, the manual and the docstrings is run.

In a page, a block with `title="NAME"` is written to that file; `python` blocks run in order in one namespace;
and in `console` blocks each `$ backpass` line must print what follows it, where `...` stands for anything.
"""

import doctest
import importlib
import pkgutil
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import backpass
from backpass.maths.activations import ACTIVATIONS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
BLOCK = re.compile(r"^```(\w*)(?: title=\"(.+?)\")?\n(.*?)^```$", re.MULTILINE | re.DOTALL)
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    known = dict(ACTIVATIONS)
    yield
    ACTIVATIONS.clear()
    ACTIVATIONS.update(known)


def run_console(text):
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
        program, *arguments = shlex.split(command, comments=True)
        assert program == "backpass", f"only backpass commands can be run: {command}"
        done = subprocess.run(
            [sys.executable, "-m", program, *arguments], capture_output=True, encoding="utf-8"
        )
        assert "error:" not in done.stderr.lower() or done.stderr.strip() in shown, done.stderr
        matches = [
            doctest.OutputChecker().check_output(shown, got, FLAGS)
            for got in (done.stdout, done.stderr + done.stdout)
        ]
        assert any(matches), f"{command} printed:\n{done.stderr}{done.stdout}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page_run_and_its_links_lead_somewhere(page):
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for language, title, block in BLOCK.findall(text):
        if title:
            Path(title).write_text(block, encoding="utf-8")
        if language == "console":
            run_console(block)
        elif language == "python" and ">>>" in block:
            test = doctest.DocTestParser().get_doctest(block, names, page.name, str(page), 0)
            assert not doctest.DocTestRunner(optionflags=FLAGS).run(test, clear_globs=False).failed
            names = test.globs
        elif language == "python":
            exec(block, names)
    for link in re.findall(r"\]\((?!https?:|#)([^)#\s]+)", BLOCK.sub("", text)):
        assert (page.parent / link).exists(), link


def test_the_examples_in_docstrings_run():
    names = [module.name for module in pkgutil.walk_packages(backpass.__path__, "backpass.")]
    sources = {
        name: Path(importlib.util.find_spec(name).origin).read_text(encoding="utf-8") for name in names
    }
    results = [
        doctest.testmod(importlib.import_module(name), optionflags=FLAGS)
        for name in names
        if ">>>" in sources[name]
    ]
    assert sum(result.attempted for result in results) > 20
    assert not any(result.failed for result in results)
