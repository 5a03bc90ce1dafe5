"""An executed notebook's text and outputs as one HTML file, with no code, no script and no other file."""

import re
from html import escape
from itertools import pairwise

from markdown_it import MarkdownIt
from nbformat import NotebookNode

# Tags of cells. The page has the summary, then the cells from the start on, and then those before the start.
SUMMARY, START, LEFT_OUT = "report-summary", "report-start", "not-in-report"
ALT = re.compile(r"<!-- alt: (.+?) -->", re.DOTALL)
PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title><style>
body {{ font: 1rem/1.5 system-ui, sans-serif; max-width: 52rem; margin: 2rem auto; padding: 0 1rem;
  color: #222; background: white; }}
h1, pre {{ overflow-wrap: anywhere; }}
h2 {{ margin-top: 2.2rem; }}
body > img {{ max-width: 100%; }}
pre {{ font: inherit; white-space: pre-wrap; border-left: 3px solid #0173b2; padding-left: .8rem; }}
.caption {{ font-size: .9rem; color: #555; }}
.scroll-output {{ max-height: 28rem; overflow: auto; }}
th {{ text-align: left; padding-right: 1rem; }}
</style></head><body><h1>{title}</h1>
{body}
</body></html>
"""


def _output(output: NotebookNode, alt: str) -> str:
    data = output.get("data", {})
    if "image/png" in data:
        return f'<img src="data:image/png;base64,{data["image/png"].strip()}" alt="{escape(alt)}">'
    if output.get("name") == "stderr":  # The record keeps the warnings that matter, as its notes.
        return ""
    return data.get("text/html") or f"<pre>{escape(output.get('text') or data.get('text/plain', ''))}</pre>"


def render(notebook: NotebookNode, title: str) -> str:
    """The page. A caption is shown only under a cell that has output."""
    markdown, shown = MarkdownIt(), ""
    summary: list[str] = []
    rest: list[str] = []
    start = 0
    for cell, following in pairwise([*notebook.cells, NotebookNode()]):
        tags = cell.metadata.get("tags", [])
        if LEFT_OUT in tags or ("caption" in tags and not shown):
            continue
        if cell.cell_type == "code":
            alt = ALT.search(following.get("source", ""))
            shown = "".join(_output(output, alt[1] if alt else "") for output in cell.outputs)
        else:
            shown = markdown.render(cell.source)
        for style in {"caption", "scroll-output"}.intersection(tags):
            shown = f'<div class="{style}">{shown}</div>'
        start = len(rest) if START in tags else start
        (summary if SUMMARY in tags else rest).append(shown)
    return PAGE.format(title=escape(title), body="\n".join([*summary, *rest[start:], *rest[:start]]))
