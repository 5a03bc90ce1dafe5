"""Results in the paper's layout: a row for each loss and hierarchy, a column for each number of images."""

from collections.abc import Callable, Sequence
from itertools import groupby

import pandas as pd

from hproto._support.spreadsheets import to_csv
from hproto.markup import Cell, Table
from hproto.results import DEFINING
from hproto.summaries import (
    METRICS,
    PAPER_REPEATS,
    PAPER_TABLES,
    Estimate,
    Estimates,
    Method,
    Section,
    Shots,
    columns,
    paper_results,
    papers_cells,
    side,
)

MISSING = Cell("–")
MARKS = "Underlined: the best of a loss's rows. Bold: the best of the column."
RECIPE_NOTES = {
    "paper": "Ours use the paper recipe, our reading of theirs; any setting named is a change from it.",
    "quick": "Ours use the quick recipe, another network and training, so this is not a reproduction.",
}


def signed(value: float) -> str:
    """Two decimals, with the sign."""
    return f"{value:+z.2f}".replace("-", "−")


def interval_text(found: Estimate) -> str:
    """The ends of the 95% interval, or nothing for one seed."""
    return " to ".join(map(signed, found.interval or ()))


def bracketed_interval(found: Estimate) -> str:
    """The interval as a table shows it, set apart from the mean before it."""
    return f"[{interval_text(found)}]" if found.interval else ""


def _spread(found: Estimate) -> list[str]:
    return [] if found.deviation is None else [f"±\N{NO-BREAK SPACE}{found.deviation:.2f}"]


def difference_cell(found: Estimate | None) -> Cell:
    """A paired difference with its interval and its count of seeds; bold if the interval leaves out zero."""
    if found is None:
        return MISSING
    if found.interval is None:
        return Cell(signed(found.mean), [f"({found.count})"])
    return Cell(signed(found.mean), [bracketed_interval(found), f"({found.count})"], bold=side(found) != 0)


def _layout(title: str, cells: Estimates, show: Callable[[Method, Shots], Cell], note: str) -> Table:
    shots = columns(cells)
    groups: list[list[list[Cell | str]]] = [
        [[method.label, *(show(method, at) for at in shots)] for method in methods]
        for _, methods in groupby(cells, key=lambda method: method.loss)
    ]
    return Table(title, ["Images a class", *map(str, shots)], groups, note)


def _marked(title: str, cells: Estimates, metric: str, note: str, papers: Estimates | None) -> Table:
    """``papers`` holds the figures to set beside ours, and is None if the cells are the paper's own."""
    best = max if metric == "accuracy" else min

    def show(method: Method, at: Shots) -> Cell:
        printed = (papers or {}).get(method, {}).get(at)
        aside = f"paper {printed.mean:.2f}" if printed else ""
        if not (found := cells[method].get(at)):
            return Cell(MISSING.text, aside=aside)
        column = {other: round(row[at].mean, 2) for other, row in cells.items() if at in row}
        same_loss = [mean for other, mean in column.items() if other.loss == method.loss]
        bold, underlined = (
            len(means) > 1 and column[method] == best(means) for means in (column.values(), same_loss)
        )
        count = [] if papers is None else [f"({found.count})"]
        return Cell(f"{found.mean:.2f}", [*_spread(found), *count], aside, bold, underlined)

    return _layout(title, cells, show, note)


def results_table(section: Section, metric: str = "accuracy", beside_paper: bool = False) -> Table:
    """Mean ± standard deviation (runs). ``beside_paper`` adds the paper's accuracies where they apply."""
    papers = papers_cells(section) if beside_paper and metric == "accuracy" else {}
    note = f"Mean ± standard deviation over seeds, and the number of runs in brackets. {MARKS}"
    if papers:
        note += f" In italics: the paper's {PAPER_TABLES[str(section.paper)]}, trained from scratch."
        note += f" {RECIPE_NOTES.get(section.recipe, '')}"
    title = f"{METRICS[metric].capitalize()}: {section.title}"
    return _marked(title, section.means(metric), metric, note, papers)


def paper_table(dataset: str) -> Table:
    """The table that the paper prints for ``cifar100`` or ``cub200``."""
    note = f"From Fonio et al. 2023, not from our runs: mean ± spread of {PAPER_REPEATS} repeats. {MARKS}"
    title = f"The paper's {PAPER_TABLES[dataset]}: accuracy (%)"
    return _marked(title, paper_results(dataset), "accuracy", note, None)


def differences_table(section: Section, reference: Method, metric: str = "accuracy") -> Table:
    """Each row minus the reference, paired by seed and draw."""
    cells = section.differences(reference, metric)
    title = f"{METRICS[metric].capitalize()} minus that of {reference.label}: {section.title}"
    note = "Mean difference [95% interval] (number of pairs). Bold: zero is outside the interval."
    return _layout(title, cells, lambda method, at: difference_cell(cells[method].get(at)), note)


def latex_export(sections: Sequence[Section]) -> str:
    """Every section's tables, for ``\\input``."""
    tables = [results_table(section, metric).latex() for section in sections for metric in section.metrics]
    return "\n".join(["% Needs \\usepackage{graphicx}", *tables])


def csv_export(sections: Sequence[Section]) -> str:
    """A line a cell: its label and settings, its count of runs, and each metric's mean and deviation."""
    settings = [*(name for name in DEFINING if name != "seed"), "images_id", "tree_id"]
    metrics = [metric for metric in METRICS if any(metric in section.metrics for section in sections)]
    lines = []
    for section in sections:
        means = [section.means(metric) for metric in metrics]
        for method, cells in section.runs.items():
            for at in filter(cells.__contains__, columns(means[0])):
                run = cells[at][0]
                line = [method.label, run["backbone"] is not None, *map(run.get, settings), len(cells[at])]
                for found in (estimates[method].get(at) for estimates in means):
                    line += [found.mean, found.deviation] if found else [None, None]
                lines.append(line)
    statistics = [f"{metric}_{name}" for metric in metrics for name in ("mean", "std")]
    header = ["method", "pretrained", *settings, "runs", *statistics]
    return to_csv(pd.DataFrame(lines, columns=header, dtype=object))
