"""The sorting of a sweep's runs into the rows and cells of tables."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.resources import files
from typing import Any

import pandas as pd

from hproto.losses import LOSSES, is_own
from hproto.metrics import METRICS
from hproto.prototypes import PLACEMENTS
from hproto.reporting.estimates import Estimate, cell_mean, estimate, paired_values
from hproto.results.rows import Row
from hproto.settings import DEFINING, Settings

Shots = int | str

REPORTED = [name for name, metric in METRICS.items() if metric.reported]
PAPER_TABLES = {"cifar100": "Table 1 (CIFAR-100)", "cub200": "Table 2 (CUB-200-2011)"}
PAPER_REPEATS = 5
# In the order of the tables' rows.
LOSS_LABELS = {name: entry.label for name, entry in LOSSES.items()} | {
    "ridge": "ridge",
    "logistic": "logistic regression",
    "means": "nearest mean",
}
FLAG_WORDS = {
    "frozen": ("fine-tuned", "frozen"),
    "shuffle_tree": ("", "shuffled tree"),
    "mirror": ("not mirrored", "mirrored"),
    "crop": ("not cropped", "cropped"),
}
# Every setting has one place: it picks the table, the paper's row, or the cell, or else it is a detail.
SECTION = ("dataset", "taxonomy", "levels", "labels", "occasions", "recipe", "evaluation")
PAPER_ROW = ("loss", "gamma", "hierarchy")
DETAILS = tuple(name for name in DEFINING if name not in (*SECTION, *PAPER_ROW, "shots", "seed"))


@dataclass(frozen=True)
class Method:
    """A row of a table. Its ``loss``, such as "cHPS 1/K", and its ``variant``, such as "full", name it."""

    settings: tuple[Any, ...]
    loss: str = field(compare=False)
    variant: str = field(compare=False)

    @property
    def label(self) -> str:
        return ", ".join(filter(None, (self.loss, self.variant)))

    @property
    def paper_row(self) -> tuple[Any, ...]:
        """Its loss, gamma and hierarchy."""
        return self.settings[: len(PAPER_ROW)]


Estimates = dict[Method, dict[Shots, Estimate]]


@dataclass(frozen=True)
class Section:
    """Runs that share their images, tree, recipe and held-out split, and so belong in one table.

    Attributes:
        title: Names what they share.
        runs: By row and column, in the paper's order. The runs of a cell differ in nothing but the seed.
        paper: The dataset whose table in the paper has one of these cells, if any.
        recipe: The recipe's name.
    """

    title: str
    runs: dict[Method, dict[Shots, list[Row]]]
    paper: str | None
    recipe: str

    @property
    def metrics(self) -> list[str]:
        """The reported metrics that were measured. Without a taxonomy there is no cost."""
        return [metric for metric in REPORTED if any(self.means(metric).values())]

    def means(self, metric: str) -> Estimates:
        """Each cell's mean over its seeds."""
        return {
            method: {shots: mean for shots, runs in cells.items() if (mean := cell_mean(runs, metric))}
            for method, cells in self.runs.items()
        }

    @cached_property
    def reference(self) -> Method | None:
        """The row that a report compares the others with: the first that has a run to pair."""
        paired = (method for method in self.runs if any(self.differences(method, "accuracy").values()))
        return next(paired, None)

    def difference(self, first: Method, second: Method, shots: Shots, metric: str) -> Estimate | None:
        """One cell minus another of its column, or None if they share no draw."""
        plus, minus = (self.runs[method].get(shots, []) for method in (first, second))
        return estimate(paired_values([plus], [minus], metric).values())

    def differences(self, reference: Method, metric: str) -> Estimates:
        """Each other row minus the reference, column by column."""
        return {
            method: {
                shots: difference
                for shots in cells
                if (difference := self.difference(method, reference, shots, metric))
            }
            for method, cells in self.runs.items()
            if method != reference
        }


def columns(cells: Estimates) -> list[Shots]:
    """The numbers of images per class that occur, rising to ``all``."""
    return sorted(
        {shots for row in cells.values() for shots in row},
        key=lambda shots: math.inf if shots == "all" else shots,
    )


def _words(name: str, value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return FLAG_WORDS.get(name, ("", name))[value]
    text = f"{value:.12g}" if isinstance(value, float) else value
    return {"backbone": f"pretrained {text}", "gamma": text, "loss_options": text}.get(name, f"{name} {text}")


def _unusual(run: Row) -> list[str]:
    usual = Settings.parse({name: run[name] for name in (*SECTION, *PAPER_ROW)}).defining()
    return [name for name in DETAILS if run[name] != usual[name]]


def method_of(run: Row, details: Iterable[str] | None = None) -> Method:
    """A run's row, labelled with these details, or else with those that are not at their default."""
    named = _unusual(run) if details is None else details
    loss = (
        re.split(r"[/\\]", run["loss"])[-1].replace(".py:", ":")
        if is_own(run["loss"])
        else LOSS_LABELS[run["loss"]]
    )
    variant = [run["hierarchy"], *(_words(name, run[name]) for name in DETAILS if name in named)]
    settings = (run.get("loss_id") or run["loss"], *(run[name] for name in (*PAPER_ROW[1:], *DETAILS)))
    return Method(
        settings, f"{loss} {_words('gamma', run['gamma'])}".strip(), ", ".join(filter(None, variant))
    )


def _paper_order(run: Row) -> tuple[Any, ...]:
    gamma, hierarchy = run["gamma"], run["hierarchy"]
    return (
        list(LOSS_LABELS).index(run["loss"]) if run["loss"] in LOSS_LABELS else len(LOSS_LABELS),
        run["loss"],
        (gamma != "1/K", isinstance(gamma, str), float(str(gamma or 0).removesuffix("/K"))),
        list(PLACEMENTS).index(hierarchy) if hierarchy else 0,
        [(name, run[name]) for name in _unusual(run) if run[name] is not None],
    )


def _told_apart(method: Method, methods: Iterable[Method]) -> Method:
    """The row, with the hash of its loss's code in its name if only that code sets it apart from another."""
    if any(other.label == method.label and other.settings[0] != method.settings[0] for other in methods):
        return replace(method, variant=f"{method.variant}, version {method.settings[0][:8]}")
    return method


def _paper_has_one_of(runs: list[Row]) -> bool:
    """Whether the paper prints a figure for one of a section's runs: its test images, row and size."""
    first = runs[0]
    if first["dataset"] not in PAPER_TABLES or first.get("images_id") or first["evaluation"] != "test":
        return False
    printed = _by_paper_row(first["dataset"])
    return any(run["shots"] in printed.get(tuple(run[name] for name in PAPER_ROW), ()) for run in runs)


def _section(title: str, runs: list[Row]) -> Section:
    first = runs[0]
    varied = [name for name in DETAILS if len({run[name] for run in runs} - {None}) > 1]
    shared = [name for name in _unusual(first) if all(run[name] == first[name] for run in runs)]
    cells: dict[Method, dict[Shots, list[Row]]] = {}
    for run in sorted(runs, key=_paper_order):
        # Where many settings vary, naming their defaults in every row would bury the one that was changed.
        named = {*_unusual(run), *(varied if len(varied) <= 2 else ())}.difference(shared)
        # A row copied out of its table must still say that it is pretrained, and which loss it is.
        named |= {"backbone", "frozen", "loss_options"}
        cells.setdefault(method_of(run, named), {}).setdefault(run["shots"], []).append(run)
    parts = [title, f"{first['recipe']} recipe", *(_words(name, first[name]) for name in shared)]
    return Section(
        title=", ".join(filter(None, [*parts, f"{first['evaluation']} images"])),
        runs={_told_apart(method, cells): row for method, row in cells.items()},
        paper=first["dataset"] if _paper_has_one_of(runs) else None,
        recipe=first["recipe"],
    )


def _source(run: Row, name: str, content: str, rows: Sequence[Row]) -> str:
    """The name of a run's folder or taxonomy, with its content's hash if it changed under that name."""
    changed = any(other[name] == run[name] and other.get(content) != run.get(content) for other in rows)
    return (
        f"{run[name]} (version {run[content][:8]})"
        if changed and run[name] and run.get(content)
        else run[name]
    )


def _title(run: Row, rows: Sequence[Row]) -> str:
    images, tree = _source(run, "dataset", "images_id", rows), _source(run, "taxonomy", "tree_id", rows)
    images = ", ".join(
        [str(images), *(f"{name} {run[name]}" for name in ("labels", "occasions") if run[name])]
    )
    if tree is None:
        origin = "labels" if run["labels"] else "folders"
        title = f"{images}, {f'tree from its {origin}' if run.get('tree_id') else 'no taxonomy'}"
    else:
        title = images if tree == images else f"{images}, taxonomy {tree}"
    return f"{title}, levels {run['levels']}" if run["levels"] else title


def sections(rows: Sequence[Row]) -> list[Section]:
    """Sort the rows of ``results.read_rows`` into tables. Folders and taxonomy files count by content."""
    groups: dict[tuple[Any, ...], list[Row]] = defaultdict(list)
    for run in {run["run_id"]: run for run in rows}.values():
        sources = (
            run.get("images_id") or (run["dataset"], run["labels"], run["occasions"]),
            run.get("tree_id") or (run["taxonomy"], None if run["labels"] else run["levels"]),
        )
        groups[*sources, run["recipe"], run["evaluation"]].append(run)
    tables = [_section(_title(runs[0], rows), runs) for runs in groups.values()]
    return sorted(tables, key=lambda section: section.title)


def paper_results(dataset: str) -> Estimates:
    """The accuracies that the paper prints for ``cifar100`` or ``cub200``."""
    with files("hproto").joinpath("facts", "paper_results.csv").open(encoding="utf-8") as file:
        table = pd.read_csv(file, dtype=str, keep_default_na=False)
    cells: Estimates = {}
    for line in table[table["dataset"] == dataset].to_dict("records"):
        method = method_of(Settings.parse({name: line[name] for name in PAPER_ROW}).defining())
        printed = Estimate(float(line["mean"]), float(line["std"]), PAPER_REPEATS)
        cells.setdefault(method, {})[int(line["shots"])] = printed
    return cells


def _by_paper_row(dataset: str) -> dict[tuple[Any, ...], dict[Shots, Estimate]]:
    return {method.paper_row: row for method, row in paper_results(dataset).items()}


def papers_cells(section: Section) -> Estimates:
    """For each of a section's rows, the paper's row with that loss and hierarchy, where it has one."""
    printed = _by_paper_row(section.paper or "")
    return {method: printed[method.paper_row] for method in section.runs if method.paper_row in printed}
