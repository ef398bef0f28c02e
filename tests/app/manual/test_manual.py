"""The manual's examples run as they are written, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernelscope as ks
from kernelscope_app.cli.main import main
from kernelscope_resources import SAMPLES

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
WALK_THROUGHS = [page for page in PAGES if page.parent.name == "walk-throughs"]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


# The blocks of architecture.md are excerpts of the source.
WITH_PYTHON = [page for page in PAGES if blocks(page, "python") and page.stem != "architecture"]


@pytest.mark.parametrize("page", WITH_PYTHON, ids=lambda page: page.stem)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["samples", "."]) == 0
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)


@pytest.mark.parametrize("page", WALK_THROUGHS, ids=lambda page: page.stem)
def test_a_walk_through_gives_the_files_that_it_names(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in "".join(blocks(page, "sh")).splitlines():
        program, *words = shlex.split(line)
        if program == "cd":
            monkeypatch.chdir(*words)
        else:
            assert main(words) == 0, line
    named = re.findall(r"`([\w./-]+\.(?:csv|png))`", page.read_text("utf-8"))
    assert named
    assert [name for name in named if not any(Path().rglob(name))] == []
    if page.stem == "find-things":
        assert len(pd.read_csv("found.csv")) == 12


def test_the_recipe_for_a_saved_metric_is_right(tmp_path):
    path = tmp_path / "metric.npz"
    assert main(["learn", str(SAMPLES["Iris"]), "-o", str(path), "--method", "igml"]) == 0
    names = {}
    exec("".join(blocks(ROOT / "docs" / "files.md", "python")), names)
    table = ks.read_table(SAMPLES["Iris"])
    expected = ks.load_metric(path).transform(table)
    np.testing.assert_allclose(names["transform"](table.features, path), expected)


def test_samples_replace_no_file(tmp_path):
    (tmp_path / "iris.csv").write_text("mine")
    assert main(["samples", str(tmp_path)]) == 0
    assert (tmp_path / "iris.csv").read_text() == "mine"


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text("utf-8")):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []
