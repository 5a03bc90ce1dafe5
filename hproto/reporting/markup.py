"""A table of plain text that shows itself as HTML in a notebook and writes itself as LaTeX."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from pathlib import Path

STYLE = f"<style>{Path(__file__).with_name('table.css').read_text(encoding='utf-8')}</style>"
LATEX_NEEDS = r"% Needs \usepackage{booktabs,graphicx}"
LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " "}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"}
    | {"*": "{*}"}  # At the start of a line, it would be read as part of the last line's end.
    | {"±": r"$\pm$", "−": "$-$", "–": "--", "†": r"\dag{}", "\N{NO-BREAK SPACE}": "~"}
)


@dataclass(frozen=True)
class Cell:
    """Text with a raised footnote ``mark``, then ``details`` in small type, then an ``aside`` below.

    The book makes the text a link, to the stored ``runs`` behind it or to a ``section`` of a page.
    """

    text: str
    details: Sequence[str] = ()
    aside: str = ""
    bold: bool = False
    underlined: bool = False
    mark: str = ""
    runs: Sequence[str] = ()
    section: str = ""

    def html(self) -> str:
        text = f"<u>{escape(self.text)}</u>" if self.underlined else escape(self.text)
        text = f"<b>{text}</b>" if self.bold else text
        for name, target in (("runs", ",".join(self.runs)), ("section", self.section)):
            text = f'<span data-{name}="{escape(target)}">{text}</span>' if target else text
        parts = [text]
        parts += [f"<sup>{escape(self.mark)}</sup>"] if self.mark else []
        parts += [f"<small>{escape(detail)}</small>" for detail in self.details]
        return " ".join(parts) + (f' <small class="aside">{escape(self.aside)}</small>' if self.aside else "")

    def latex(self) -> str:
        text = self.text.translate(LATEX)
        text = rf"\underline{{{text}}}" if self.underlined else text
        text = rf"\textbf{{{text}}}" if self.bold else text
        text += rf"\textsuperscript{{{self.mark.translate(LATEX)}}}" if self.mark else ""
        small = " ".join([*self.details, self.aside]).strip().translate(LATEX)
        return rf"{text} {{\scriptsize {small}}}" if small else text


Line = Sequence[Cell | str]


def _cells(line: Line) -> list[Cell]:
    return [cell if isinstance(cell, Cell) else Cell(cell) for cell in line]


@dataclass(frozen=True)
class Table:
    """Groups of lines with a rule between them. A line's first cell names it. No text is read as markup."""

    title: str
    header: Line = field(repr=False)
    groups: Sequence[Sequence[Line]] = field(repr=False)
    note: str = field(default="", repr=False)
    footnotes: Sequence[str] = field(default=(), repr=False)

    def _repr_html_(self) -> str:
        def row(line: Line) -> str:
            name, *values = (cell.html() for cell in _cells(line))
            cells = "".join(f"<td>{value}</td>" for value in values)
            return f'<tr><th scope="row">{name}</th>{cells}</tr>\n'

        header = "".join(f'<th scope="col">{cell.html()}</th>' for cell in _cells(self.header))
        body = "".join(f"<tbody>{''.join(map(row, group))}</tbody>" for group in self.groups)
        title = escape(self.title)
        below = "".join(f"<p><small>{escape(text)}</small></p>" for text in (self.note, *self.footnotes))
        # The book's theme gives dark mode only to tables of the class "dataframe".
        return (
            f'{STYLE}<div class="hproto-table tex2jax_ignore mathjax_ignore"><p><strong>{title}</strong></p>'
            f'<div tabindex="0"><table class="dataframe" aria-label="{title}">'
            f"<thead><tr>{header}</tr></thead>{body}</table></div>{below}</div>"
        )

    @property
    def label(self) -> str:
        """A name for LaTeX's ``\\ref``, from the title's Latin letters and digits."""
        return "tab:" + "-".join(re.findall(r"[a-z0-9]+", self.title.lower()))

    def latex(self, label: str | None = None) -> str:
        """A ``table``, scaled down if it is wider than the line. It needs ``booktabs`` and ``graphicx``."""
        lines = [
            r"\begin{table}[htbp]",
            r"\centering",
            rf"\caption{{{f'{self.title}. {self.note}'.strip().translate(LATEX)}}}",
            rf"\label{{{label or self.label}}}",
            r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{'l' * len(self.header)}}}",
        ]
        for number, group in enumerate(([self.header], *self.groups)):
            lines.append(r"\midrule" if number else r"\toprule")
            lines += [" & ".join(cell.latex() for cell in _cells(line)) + r" \\" for line in group]
        footnotes = [rf"\par{{\footnotesize {text.translate(LATEX)}}}" for text in self.footnotes]
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}}", *footnotes, r"\end{table}", ""])
