"""Results in the paper's layout: a row for each loss and hierarchy, a column for each number of images."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from textwrap import shorten

import pandas as pd

from hproto._support.spreadsheets import to_csv
from hproto.estimates import Estimate
from hproto.markup import Cell, Table
from hproto.metrics import METRICS
from hproto.recipes import RECIPES
from hproto.results.columns import CONTENT_IDS, NOTES
from hproto.results.rows import NOTE_SEPARATOR, Row, notes_of
from hproto.settings import DEFINING
from hproto.summaries import (
    PAPER_REPEATS,
    PAPER_TABLES,
    REPORTED,
    Estimates,
    Method,
    Section,
    Shots,
    columns,
    paper_results,
    papers_cells,
)

MISSING = Cell("–")
MARKS = "Underlined: the best of a loss's rows. Bold: the best of the column."
LONGEST_FOOTNOTE = 300

Show = Callable[[Method, Shots], Cell]


def signed(value: float) -> str:
    """Two decimals, with the sign."""
    return f"{value:+z.2f}".replace("-", "−")


def interval_text(difference: Estimate) -> str:
    """The ends of the 95% interval, or nothing for one seed."""
    return " to ".join(map(signed, difference.interval or ()))


def _spread(estimate: Estimate) -> list[str]:
    return [] if estimate.deviation is None else [f"±\N{NO-BREAK SPACE}{estimate.deviation:.2f}"]


def difference_cell(difference: Estimate | None, basis: str | None = None) -> Cell:
    """A paired difference with its interval; bold if that leaves out zero.

    ``basis`` says what it rests on, in place of the bare count of seeds.
    """
    if difference is None:
        return MISSING
    details = [f"[{interval_text(difference)}]"] if difference.interval else []
    return Cell(
        signed(difference.mean), [*details, f"({basis or difference.count})"], bold=difference.clear_sign != 0
    )


def _notes(runs: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(note for run in runs for note in notes_of(run)))


def _layout(
    title: str,
    cells: Estimates,
    show: Show,
    note: str,
    runs: Callable[[Method, Shots], list[Row]] | None = None,
) -> Table:
    """The table. A cell whose ``runs`` have notes is marked, and the notes stand below as footnotes."""
    shots = columns(cells)
    footnotes: dict[str, str] = {}

    def marked(method: Method, size: Shots) -> Cell:
        texts = _notes(runs(method, size)) if runs and size in cells[method] else []
        marks = [footnotes.setdefault(text, f"†{len(footnotes) + 1}") for text in texts]
        return replace(show(method, size), mark=" ".join(marks))

    groups: list[list[list[Cell | str]]] = [
        [[method.label, *(marked(method, size) for size in shots)] for method in methods]
        for _, methods in groupby(cells, key=lambda method: method.loss)
    ]
    below = [
        f"{mark} {shorten(text, LONGEST_FOOTNOTE, placeholder=' ...')}" for text, mark in footnotes.items()
    ]
    return Table(title, ["Images per class", *map(str, shots)], groups, note, below)


def _means(cells: Estimates, metric: str, papers: Estimates | None) -> Show:
    """Shows a mean. ``papers`` holds the figures to set beside ours, and is None for the paper's own."""
    best = max if METRICS[metric].better == "higher" else min

    def show(method: Method, size: Shots) -> Cell:
        printed = (papers or {}).get(method, {}).get(size)
        aside = f"paper {printed.mean:.2f}" if printed else ""
        if not (estimate := cells[method].get(size)):
            return Cell(MISSING.text, aside=aside)
        column = {other: round(row[size].mean, 2) for other, row in cells.items() if size in row}
        same_loss = [mean for other, mean in column.items() if other.loss == method.loss]
        bold, underlined = (
            len(means) > 1 and column[method] == best(means) for means in (column.values(), same_loss)
        )
        count = [] if papers is None else [f"({estimate.count})"]
        return Cell(f"{estimate.mean:.2f}", [*_spread(estimate), *count], aside, bold, underlined)

    return show


def results_table(section: Section, metric: str = "accuracy", beside_paper: bool = False) -> Table:
    """Mean ± standard deviation (runs). ``beside_paper`` adds the paper's accuracies where they apply."""
    papers = papers_cells(section) if beside_paper and metric == "accuracy" else {}
    note = f"Mean ± standard deviation over seeds, and the number of runs in brackets. {MARKS}"
    if papers:
        note += f" In italics: the paper's {PAPER_TABLES[str(section.paper)]}, trained from scratch."
        note += f" {RECIPES[section.recipe].beside_paper}"
    title = f"{METRICS[metric].label.capitalize()}: {section.title}"
    cells = section.means(metric)
    return _layout(
        title, cells, _means(cells, metric, papers), note, lambda method, size: section.runs[method][size]
    )


def paper_table(dataset: str) -> Table:
    """The table that the paper prints for ``cifar100`` or ``cub200``."""
    note = f"From Fonio et al. 2023, not from our runs: mean ± spread of {PAPER_REPEATS} repeats. {MARKS}"
    title = f"The paper's {PAPER_TABLES[dataset]}: accuracy (%)"
    cells = paper_results(dataset)
    return _layout(title, cells, _means(cells, "accuracy", None), note)


def differences_table(section: Section, reference: Method, metric: str = "accuracy") -> Table:
    """Each row minus the reference, paired by seed and draw."""
    cells = section.differences(reference, metric)
    title = f"{METRICS[metric].label.capitalize()} minus that of {reference.label}: {section.title}"
    note = "Mean difference [95% interval] (number of pairs). Bold: zero is outside the interval."
    return _layout(
        title,
        cells,
        lambda method, size: difference_cell(cells[method].get(size)),
        note,
        lambda method, size: [*section.runs[method][size], *section.runs[reference][size]],
    )


def latex_export(sections: Sequence[Section]) -> str:
    """Every section's tables, for ``\\input``."""
    tables = [results_table(section, metric).latex() for section in sections for metric in section.metrics]
    return "\n".join(["% Needs \\usepackage{graphicx}", *tables])


def csv_export(sections: Sequence[Section]) -> str:
    """A line a cell: its label and settings, count of runs, metrics and notes."""
    settings = [*(name for name in DEFINING if name != "seed"), *CONTENT_IDS]
    metrics = [metric for metric in REPORTED if any(metric in section.metrics for section in sections)]
    lines = []
    for section in sections:
        means = [section.means(metric) for metric in metrics]
        for method, cells in section.runs.items():
            for size in filter(cells.__contains__, columns(means[0])):
                run = cells[size][0]
                line = [method.label, run["backbone"] is not None, *map(run.get, settings), len(cells[size])]
                for estimate in (estimates[method].get(size) for estimates in means):
                    line += [estimate.mean, estimate.deviation] if estimate else [None, None]
                lines.append([*line, NOTE_SEPARATOR.join(_notes(cells[size]))])
    statistics = [f"{metric}_{name}" for metric in metrics for name in ("mean", "std")]
    header = ["method", "pretrained", *settings, "runs", *statistics, NOTES]
    return to_csv(pd.DataFrame(lines, columns=header, dtype=object))
