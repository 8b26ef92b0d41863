"""The manual's `sh` and `python` blocks run, in the order of the README's table. `console` blocks need more than a
test has, so their commands are only parsed."""

import re
import shlex

import pytest
from support import ROOT, run

from hand_grasp_gen.cli.main import parse

README = ROOT / "README.md"
PAGES = [README, *(ROOT / path for path in re.findall(r"^\| \[.+?\]\((.+?)\)", README.read_text(), re.MULTILINE))]


def blocks(language):
    return [block for page in PAGES for block in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)]


def commands(language):
    lines = [line for block in blocks(language) for line in block.replace("\\\n", " ").splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("hand-grasp-gen ")]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    for name in ("resource", "docs"):
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("checkout")
def test_the_commands_run():
    assert len(commands("sh")) > 5
    for words in commands("sh"):
        run(*words)


@pytest.mark.usefixtures("checkout")
def test_the_python_runs():
    assert blocks("python")
    for block in blocks("python"):
        exec(block, {})


def test_the_other_commands_parse():
    assert commands("console")
    assert all(parse(words).run for words in commands("console"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
