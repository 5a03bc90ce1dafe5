"""A Sphinx extension that gives the search page each page's text, so that results can quote it offline."""

import json
import re
from pathlib import Path
from typing import Any

from bs4 import BeautifulSoup
from sphinx.application import Sphinx

SCRIPT = "passages.js"
BLOCKS = ["h1", "h2", "h3", "h4", "p", "tr", "dt", "pre"]
TEX_MARKS = re.compile(r"\\[()\[\]]|\\(?=[a-zA-Z])")


def passages(html: str) -> list[tuple[str, str, bool]]:
    """Each block of a page's article: its section's anchor, its text, and whether it is a paragraph."""
    article = BeautifulSoup(html, "html.parser").select("article.bd-article")[0]
    for clutter in article.select(".headerlink, style, script"):
        clutter.decompose()
    for cell in article.select("td + td, th + td, th + th"):
        cell.insert(0, " · ")
    blocks = []
    for block in article.find_all(BLOCKS):
        section = block.find_parent("section", id=True)
        if section and not block.find_parent(BLOCKS):
            text = block.get_text() if block.name == "pre" else TEX_MARKS.sub("", block.get_text())
            blocks.append((str(section["id"]), " ".join(text.split()), block.name == "p"))
    return blocks


def add_scripts(app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: object) -> None:
    """Only the search page loads the text of the whole book."""
    if page == "search":
        for script in (SCRIPT, "search.js"):
            app.add_js_file(script, loading_method="defer")


def write_passages(app: Sphinx, error: Exception | None) -> None:
    """Read the pages as they were written, which also covers those that this build left as they were."""
    if error is None and app.builder.name == "html":
        pages = sorted(f"{page}.html" for page in app.env.found_docs)
        texts = {page: passages(Path(app.outdir, page).read_text(encoding="utf-8")) for page in pages}
        script = f"const PASSAGES = {json.dumps(texts)};\n"
        Path(app.outdir, "_static", SCRIPT).write_text(script, encoding="utf-8")


def setup(app: Sphinx) -> dict[str, bool]:
    """The book turns Sphinx's own summaries off, with ``html_show_search_summary``."""
    app.connect("html-page-context", add_scripts)
    app.connect("build-finished", write_passages)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
