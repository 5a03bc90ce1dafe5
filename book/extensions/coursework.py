"""The students' notebooks: ``python -m book.extensions.coursework FOLDER``."""

import argparse
import hashlib
import re
from collections.abc import Container, Iterator
from itertools import groupby
from pathlib import Path

import jupytext
import nbformat
import yaml
from nbformat.v4 import new_code_cell, new_markdown_cell

from book.extensions.pages import tags
from book.extensions.plain import PAGE_LINK, ROOT, plain_notebook

# The chapters' commands run this notebook, so the handout has it at the same path.
EXPERIMENT = "notebooks/experiment.ipynb"
# A paragraph's end, a fence, or the space after a sentence. A digit follows the stop in "Eq. 3".
BREAK = re.compile(r"(\n\n+|\n?^```.*\n*|(?<=[.?!])[ \n](?![\d\n]|```))", re.MULTILINE)


def chapters() -> list[Path]:
    """The sources of the course, which is the first part of the book."""
    course = yaml.safe_load((ROOT / "_toc.yml").read_bytes())["parts"][0]
    return [ROOT / chapter["file"] for chapter in course["chapters"]]


def _not_executed(key: str) -> dict[str, str]:
    raise ValueError(f"a course chapter cannot glue {key!r}, since students' copies are not executed")


def _fingerprint(notebook: nbformat.NotebookNode) -> str:
    return hashlib.sha256(repr([cell.source for cell in notebook.cells]).encode()).hexdigest()[:16]


def _edited(file: Path) -> bool:
    try:
        notebook = nbformat.read(file, as_version=4)
    except (ValueError, nbformat.ValidationError):
        return True
    return notebook.metadata.get("coursework") != _fingerprint(notebook)


def _without_solutions(cells: list[nbformat.NotebookNode]) -> Iterator[nbformat.NotebookNode]:
    """The cells, with room for an answer where each solution stood."""
    has_code = False
    for solution, group in groupby(cells, lambda cell: "solution" in tags(cell)):
        run = list(group)
        if not solution:
            yield from run
            has_code = run[-1].cell_type == "code"
            continue
        if not has_code and any(cell.cell_type == "code" for cell in run):
            yield new_code_cell()
        yield new_markdown_cell("*Your answer, or your notes:*")


def without_the_book(text: str, pages: Container[str]) -> str:
    """The text without the sentences that link to a page outside ``pages``, or that name a make target."""
    pieces, kept = ["", *BREAK.split(text)], ""
    owed = None  # The break before a dropped sentence, for the sentence that takes its place.
    for before, sentence in zip(pieces[::2], pieces[1::2], strict=True):
        if owed is not None and before in (" ", "\n"):
            before = owed
        elif owed and owed.strip():
            before = owed.rstrip() + before
        outside = any(link[2] not in pages for link in PAGE_LINK.finditer(sentence))
        if outside or "`make " in sentence:
            owed = before
        else:
            kept, owed = kept + before + sentence, None
    return kept.strip()


def write_coursework(folder: Path) -> None:
    """Write each chapter without its solutions. A copy that someone has edited is kept as it is."""
    (folder / EXPERIMENT).parent.mkdir(parents=True, exist_ok=True)
    names = {source.name: f"{number}_{source.stem}.ipynb" for number, source in enumerate(chapters(), 1)}
    names["experiment.py"] = EXPERIMENT
    for source in [*chapters(), ROOT / "notebooks" / "experiment.py"]:
        target = folder / names[source.name]
        if target.exists() and _edited(target):
            print(f"Kept {target}, which has been edited. Move it away to get a fresh copy.")
            continue
        notebook = jupytext.read(source)
        notebook.cells = list(_without_solutions(notebook.cells))
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                cell.source = without_the_book(cell.source, names)
        notebook = plain_notebook(notebook, _not_executed, names)
        notebook.metadata["coursework"] = _fingerprint(notebook)
        nbformat.write(notebook, target)
        print(f"Wrote {target}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write the course's notebooks without their solutions.")
    parser.add_argument("folder", type=Path)
    write_coursework(parser.parse_args().folder)
