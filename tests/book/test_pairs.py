"""Editing either half of a notebook's pair, and syncing as ``make sync`` does, updates the other."""

import os
import shutil
from pathlib import Path

import nbformat
import pytest
from jupytext.cli import jupytext

from book.extensions.coursework import chapters
from book.extensions.plain import ROOT


def sync(newer):
    """Sync after an edit. The other half is made older, since file times are coarse."""
    for file in newer.parent.iterdir():
        if file != newer:
            os.utime(file, (0, newer.stat().st_mtime - 10))
    assert jupytext(["--sync", "--quiet", str(newer.with_suffix(".py"))]) == 0


def parameters(notebook):
    (cell,) = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", [])]
    return cell


@pytest.fixture(params=[*chapters(), ROOT / "notebooks" / "experiment.py"], ids=lambda source: source.stem)
def script(request):
    shutil.copy(ROOT / "pyproject.toml", ".")
    Path("notebooks").mkdir()
    copy = Path(shutil.copy(request.param, "notebooks"))
    sync(copy)
    assert copy.read_bytes() == request.param.read_bytes()
    return copy


def test_an_edit_to_the_script_reaches_the_notebook(script):
    opening = '# %% tags=["parameters"]\n'
    script.write_text(script.read_text("utf-8").replace(opening, f"{opening}added = 1\n"), "utf-8")
    sync(script)
    assert parameters(nbformat.read(script.with_suffix(".ipynb"), 4)).source.startswith("added = 1\n")


def test_an_edit_to_the_notebook_changes_that_line_of_the_script_alone(script):
    before, paired = script.read_text("utf-8"), script.with_suffix(".ipynb")
    notebook = nbformat.read(paired, 4)
    parameters(notebook).source = "added = 2\n" + parameters(notebook).source
    nbformat.write(notebook, paired)
    sync(paired)
    opening = '# %% tags=["parameters"]\n'
    assert script.read_text("utf-8") == before.replace(opening, f"{opening}added = 2\n")
