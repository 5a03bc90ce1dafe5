"""A Sphinx extension that offers each ``.py`` page as an executed ``.ipynb`` too."""

import json
from pathlib import Path
from typing import Any

import nbformat
from sphinx.application import Sphinx

from book.extensions.plain import plain_notebook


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
    nbformat.write(plain_notebook(nbformat.read(executed, as_version=4), glued, pages={}), target)
    context["ipynb_source"] = f"{page}.ipynb"


def setup(app: Sphinx) -> dict[str, bool]:
    """Run before the theme, which builds its menu at priority 501."""
    app.connect("html-page-context", add_notebook, priority=400)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
