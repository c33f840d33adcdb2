"""The docs' examples run, their study files are valid, and their links lead somewhere."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from spgrow import spec
from spgrow.spec.reading import STUDY_WIDE, ready_studies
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


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "python") or blocks(p, "toml")], ids=lambda p: p.name
)
def test_the_examples_work(page, tmp_path):
    for code in blocks(page, "python"):
        if named := re.match(r"# (\w+\.py)\n", code):  # a file that the page tells one to save
            (tmp_path / named[1]).write_text(code, encoding="utf-8")
    if code := "\n".join(blocks(page, "python")):
        subprocess.run(
            [sys.executable, "-c", code], cwd=tmp_path, env=os.environ | QUIET, check=True
        )
    for text in blocks(page, "toml"):
        assert spec.from_keys({"name": "example", **tomllib.loads(text)}, tmp_path).data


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
