"""A Sphinx extension that offers each ``.py`` page as one plain notebook, in ``.ipynb`` and in ``.py``."""

import json
import re
from pathlib import Path
from typing import Any

import jupytext
import nbformat
from nbformat.v4 import new_markdown_cell
from sphinx.application import Sphinx

from book.extensions.plain import ROOT, plain_notebook

CLONE_IMPORT = re.compile(r"^\s*(?:from|import) (?:book|benchmarks|tests)\b", re.MULTILINE)
CLONE_COMMAND = re.compile(r"(?<![\w./(])(?:notebooks|book)/|`make \w")
# What a downloaded script keeps. The rest describes the book's own execution, or its page.
SCRIPT_METADATA = {"notebook_metadata_filter": "kernelspec,-all", "cell_metadata_filter": "tags,jupyter,-all"}


def requirement(source: str) -> str:
    """What the notebook with this ``py:percent`` source needs, in Markdown."""
    if CLONE_IMPORT.search(source):
        return "**This notebook needs a clone of hproto.** Run `make install` there, and use its `.venv`."
    note = "This notebook runs in any folder, once hproto is installed with `pip install`."
    if CLONE_COMMAND.search(source):
        note += (
            "\nThe `make` commands and the paths under `notebooks/` or `book/` in its text need the clone."
        )
    return note


def add_notebook(app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: object) -> None:
    """Write the page's notebook beside its source, and tell the theme's download menu of it."""
    if context.get("page_source_suffix") != ".py":
        return
    executed = Path(app.outdir).parent / "jupyter_execute" / f"{page}.ipynb"

    def glued(key: str) -> dict[str, str]:
        source, _, name = key.rpartition("::")
        file = (executed.parent / source if source else executed).with_suffix(".glue.json")
        return json.loads(file.read_bytes())[name]["data"]

    target = Path(app.outdir, "_sources", f"{page}.ipynb")
    target.parent.mkdir(parents=True, exist_ok=True)
    notebook = nbformat.read(executed, as_version=4)
    notebook.cells.insert(0, new_markdown_cell(requirement((ROOT / f"{page}.py").read_text("utf-8"))))
    nbformat.write(plain_notebook(notebook, glued, pages={}), target)
    context["ipynb_source"] = f"{page}.ipynb"


def write_script(source: Path, target: Path) -> None:
    """Write the cells of the notebook ``source`` in the ``py:percent`` format."""
    notebook = nbformat.read(source, as_version=4)
    notebook.metadata["jupytext"] = dict(SCRIPT_METADATA)
    target.write_text(jupytext.writes(notebook, fmt="py:percent"), encoding="utf-8")


def finish_downloads(app: Sphinx, error: Exception | None) -> None:
    """Replace each ``.py`` by its plain notebook, and give every download a script for ``downloads.js``."""
    if error or app.builder.name != "html":
        return
    for page in app.env.found_docs:
        source = Path(app.env.doc2path(page))
        copy = Path(app.outdir, "_sources", page + source.suffix)
        files = [copy]
        if source.suffix == ".py":
            write_script(copy.with_suffix(".ipynb"), copy)
            files.append(copy.with_suffix(".ipynb"))
        for file in files:
            arguments = ", ".join(map(json.dumps, (file.name, file.read_bytes().decode())))
            file.with_name(f"{file.name}.js").write_text(f"saveDownload({arguments});\n", encoding="utf-8")


def setup(app: Sphinx) -> dict[str, bool]:
    """Run before the theme, which builds its menu at priority 501."""
    app.connect("html-page-context", add_notebook, priority=400)
    app.connect("build-finished", finish_downloads)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
