"""From a notebook's source to its page in the book.

A chapter is written to read well in plain Jupyter. Cell tags mark what the book sets apart:

- ``exercise``: a Markdown cell that starts ``**Exercise 1.2 (Title).**``, and any code cell to fill in.
- ``solution``: a Markdown cell that starts ``**Solution.**``, and any cells after it. They fold away.
- ``caption``: a Markdown cell under a figure, with its alt text in a comment, ``<!-- alt: ... -->``.
  A first line ``(label)=`` names the figure, for ``{ref}``.
- ``book-only``: a cell that downloaded notebooks and students' copies leave out.
"""

import re
from itertools import groupby, pairwise

import jupytext
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

BOOK_ONLY = "book-only"
EXERCISE = re.compile(r"\*\*Exercise (\d+\.\d+) \((.+?)\)\.\*\*\s*")
SOLUTION = re.compile(r"\*\*Solution\.\*\*\s*")
CAPTION = re.compile(
    r"(?:\((?P<label>[\w-]+)\)=\n)?(?P<caption>.+?)\s*<!-- alt: (?P<alt>.+?)\s*-->", re.DOTALL
)


def tags(cell: NotebookNode) -> list[str]:
    """The cell's tags."""
    return cell.metadata.get("tags", [])


def _tag(cell: NotebookNode, tag: str) -> None:
    cell.metadata["tags"] = [*tags(cell), tag]


def _opening(pattern: re.Pattern[str], cell: NotebookNode, form: str) -> re.Match[str]:
    if not (found := pattern.match(cell.source)):
        raise ValueError(f"a cell tagged {tags(cell)[0]} must have the form {form}, not {cell.source[:60]!r}")
    return found


def _boxed(cells: list[NotebookNode], kind: str, header: str, text: str) -> list[NotebookNode]:
    """The cells between sphinx-exercise's gates, with ``text`` standing in for the first."""
    _tag(cells[0], "remove-cell")
    start, end = f"```{{{kind}-start}} {header}\n```\n\n{text}", f"```{{{kind}-end}}\n```"
    gates = [new_markdown_cell(gate, metadata={"tags": [BOOK_ONLY]}) for gate in (start, end)]
    return [gates[0], *cells, gates[1]]


def read_page(text: str) -> NotebookNode:
    """The notebook that the book executes and renders, from a ``py:percent`` source."""
    notebook = jupytext.reads(text, fmt="py:percent")
    for figure, cell in pairwise(notebook.cells):
        if "caption" in tags(cell):
            found = _opening(CAPTION, cell, "Caption. <!-- alt: Description. -->")
            caption, alt = (" ".join(part.split()) for part in found.group("caption", "alt"))
            figure.metadata["mystnb"] = {"figure": {"caption": caption}, "image": {"alt": alt}}
            if found["label"]:
                figure.metadata["mystnb"]["figure"]["name"] = found["label"]
            _tag(cell, "remove-cell")

    cells: list[NotebookNode] = []
    label = ""
    for kinds, group in groupby(notebook.cells, lambda cell: {"exercise", "solution"} & set(tags(cell))):
        run = list(group)
        if "exercise" in kinds:
            found = _opening(EXERCISE, run[0], "**Exercise 1.2 (Title).** Text")
            label = "exercise-" + found[1].replace(".", "-")
            for blank in run[1:]:
                _tag(blank, "remove-output")
            run = _boxed(run, "exercise", f"{found[2]}\n:label: {label}", run[0].source[found.end() :])
        elif "solution" in kinds:
            found = _opening(SOLUTION, run[0], "**Solution.** Text")
            header = f"{label}\n:label: {label}-solution\n:class: dropdown"
            run = _boxed(run, "solution", header, run[0].source[found.end() :])
        cells += run
    notebook.cells = cells
    return notebook
