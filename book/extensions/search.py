"""A Sphinx extension that gives the search page each section's text, to rank and to quote offline."""

import json
import re
from pathlib import Path
from typing import Any, TypedDict

from bs4 import BeautifulSoup, Tag
from sphinx.application import Sphinx

SCRIPT = "sections.js"
BLOCKS = ["p", "tr", "dt", "pre"]
# What a search result can lead to: an exercise, a solution, an entry of the API page, or a section.
PLACES = "div.exercise, div.solution, dl.py:has(> dt[id]), section[id]:not(.admonition > section)"
HEADING = ":scope > :is(h1, h2, h3, h4, h5, h6, .admonition-title, dt)"
CLUTTER = ".headerlink, details > summary, style, script"
TEX_MARKS = re.compile(r"\\[()\[\]]|\\(?=[a-zA-Z])")


class Section(TypedDict):
    """A place on a page. Each passage is a block's text, and whether the block is a paragraph."""

    anchor: str
    title: str
    passages: list[tuple[str, bool]]


def _text(block: Tag) -> str:
    text = block.get_text() if block.name == "pre" else TEX_MARKS.sub("", block.get_text())
    return " ".join(text.split())


def sections(html: str) -> list[Section]:
    """The places of a page's article. The first has the page's own title."""
    article = BeautifulSoup(html, "html.parser").select("article.bd-article")[0]
    for clutter in article.select(CLUTTER):
        clutter.decompose()
    for cell in article.select("td + td, th + td, th + th"):
        cell.insert(0, " · ")
    found: list[Section] = []
    # A place is taken out of the page once it is read, so the places inside it must be read before it.
    for place in reversed(article.select(PLACES)):
        heading = place.select(HEADING)[0]
        if place.name == "dl":
            anchor = title = str(heading["id"])
        else:
            anchor, title = str(place["id"]), _text(heading.extract())
        if place.css.match(".solution") and (exercise := place.find_previous(class_="exercise")):
            title += f" to {_text(exercise.select(HEADING)[0])}"
        blocks = [block for block in place.extract().find_all(BLOCKS) if not block.find_parent(BLOCKS)]
        passages = [(_text(block), block.name == "p") for block in blocks]
        found.insert(0, Section(anchor=anchor, title=title, passages=passages))
    return found


def add_scripts(app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: object) -> None:
    """Only the search page loads the text of the whole book."""
    if page == "search":
        for script in (SCRIPT, "ranking.js", "search.js"):
            app.add_js_file(script, loading_method="defer")


def write_sections(app: Sphinx, error: Exception | None) -> None:
    """Read the pages as they were written, which also covers those that this build left as they were."""
    if error is None and app.builder.name == "html":
        pages = sorted(f"{page}.html" for page in app.env.found_docs)
        texts = {page: sections(Path(app.outdir, page).read_text(encoding="utf-8")) for page in pages}
        script = f"const SECTIONS = {json.dumps(texts)};\n"
        Path(app.outdir, "_static", SCRIPT).write_text(script, encoding="utf-8")


def setup(app: Sphinx) -> dict[str, bool]:
    """A result relies on ``reading`` to unfold what it quotes, and to mark the words."""
    app.setup_extension("book.extensions.reading")
    app.connect("html-page-context", add_scripts)
    app.connect("build-finished", write_sections)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
