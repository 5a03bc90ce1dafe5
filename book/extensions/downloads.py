"""A Sphinx extension that offers each ``.py`` page as an executed ``.ipynb`` too, and says what both need."""

import json
import re
import textwrap
from pathlib import Path
from typing import Any

import nbformat
from nbformat.v4 import new_markdown_cell
from sphinx.application import Sphinx

from book.extensions.plain import ROOT, plain_notebook

CLONE_IMPORT = re.compile(r"^\s*(?:from|import) (?:book|benchmarks|tests)\b", re.MULTILINE)
CLONE_COMMAND = re.compile(r"(?<![\w./(])(?:notebooks|book)/|`make \w")
FIRST_CELL = re.compile(r"^(?=# %%)", re.MULTILINE)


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


def finish_downloads(app: Sphinx, error: Exception | None) -> None:
    """Head each ``.py`` with what it needs, and give every download a script for ``_static/downloads.js``."""
    if error or app.builder.name != "html":
        return
    for page in app.env.found_docs:
        source = Path(app.env.doc2path(page))
        copy = Path(app.outdir, "_sources", page + source.suffix)
        files = [copy]
        if source.suffix == ".py":
            text = source.read_text(encoding="utf-8")
            note = textwrap.indent(requirement(text), "# ")
            copy.write_text(FIRST_CELL.sub(f"# %% [markdown]\n{note}\n\n", text, count=1), encoding="utf-8")
            files.append(copy.with_suffix(".ipynb"))
        for file in files:
            arguments = ", ".join(map(json.dumps, (file.name, file.read_bytes().decode())))
            file.with_name(f"{file.name}.js").write_text(f"saveDownload({arguments});\n", encoding="utf-8")


def setup(app: Sphinx) -> dict[str, bool]:
    """Run before the theme, which builds its menu at priority 501."""
    app.connect("html-page-context", add_notebook, priority=400)
    app.connect("build-finished", finish_downloads)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
