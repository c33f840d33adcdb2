"""The docs' examples run, their study files are valid, and their links lead somewhere."""

import os
import re
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from spgrow import spec
from spgrow.spec.models import STUDY_WIDE
from spgrow.spec.reading import ready_studies
from spgrow.spec.study import Plan
from spgrow.tracking.environment import QUIET

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


WALKS = [ROOT / "docs" / name for name in ("first-study.md", "own-neuron.md")]
EXAMPLES = [p for p in PAGES if p not in WALKS and (blocks(p, "python") or blocks(p, "toml"))]


def save_files(page, folder):
    """Those that the page tells one to save: a block's first line names it."""
    for code in blocks(page, "python") + blocks(page, "toml"):
        if named := re.match(r"# (\w+\.(py|toml))\n", code):
            (folder / named[1]).write_text(code, encoding="utf-8")


@pytest.mark.parametrize("page", EXAMPLES, ids=lambda page: page.name)
def test_the_examples_work(page, tmp_path):
    save_files(page, tmp_path)
    if code := "\n".join(blocks(page, "python")):
        subprocess.run(
            [sys.executable, "-c", code], cwd=tmp_path, env=os.environ | QUIET, check=True
        )
    for text in blocks(page, "toml"):
        assert spec.from_keys({"name": "example", **tomllib.loads(text)}, tmp_path).data


@pytest.mark.parametrize("page", WALKS, ids=lambda page: page.name)
def test_a_walk_through_prints_what_it_shows(page, tmp_path):
    """Another processor rounds otherwise, which moves the figures and may move a few words."""
    save_files(page, tmp_path)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    steps = re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(page, "console")))
    assert len(steps) > 2
    for command, shown in steps:
        printed = subprocess.check_output(
            command,
            shell=True,
            cwd=tmp_path,
            env=os.environ | {"PATH": path},
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        wanted, found = (set(re.findall(r"[A-Za-z_]{2,}", text)) for text in (shown, printed))
        assert len(wanted - found) <= 0.15 * len(wanted), printed


def test_the_table_of_defaults_is_what_the_code_says():
    maker = runpy.run_path(str(ROOT / "docs" / "make_settings.py"))
    assert maker["PAGE"].read_text(encoding="utf-8") == maker["text"]()


@each_page
def test_the_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target)


def test_every_key_and_ready_study_is_documented():
    text = (ROOT / "docs" / "studies.md").read_text(encoding="utf-8")
    for name in (*Plan.model_fields, *STUDY_WIDE, *ready_studies()):
        assert f"`{name}`" in text
