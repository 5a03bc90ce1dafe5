"""The book's stored studies, and the paired comparisons from which its result chapters draw conclusions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

from hproto._support.bundled import stored_studies
from hproto.experiment.folder import RECORD
from hproto.experiment.formats import stored_settings
from hproto.reporting.estimates import Estimate, cell_mean, estimate, paired_values
from hproto.reporting.labels import CONTENT_COLUMNS, SECTION, content_id, method_of, shown
from hproto.reporting.markup import Cell, Table
from hproto.result_tables import STORED_AS, difference_cell, interval_text, signed, stored_runs
from hproto.results import RUNS, TABLE, folder_rows, read_rows
from hproto.results.rows import Row
from hproto.settings import DEFINING, Settings
from hproto.summaries import Section, paper_results, sections
from hproto.sweep.grid import read_grid

RESULTS = stored_studies()
GRID = "grid.yml"
HOLDS, FAILS, UNDECIDED = "holds", "fails", "undecided"
DIFFERENCE_NOTE = "Mean paired difference [95% interval] (seeds). Bold: zero is outside the interval."
# The columns of a comparison that looks beyond accuracy: each heading, and its metric.
MEASURES = {
    "Accuracy (points)": "accuracy",
    "Mistake severity (edges)": "mistake_severity",
    "Hierarchical cost (edges)": "hierarchical_cost",
}

# The settings that pick a row of a study, such as {"loss": "hbl", "hierarchy": "weak"}. Where a name
# stands for several versions, the start of a hash picks one, as in {"augment_id": "3f9a"}.
Choice = dict[str, Any]

PROTOTYPE_LOSSES: dict[str, Choice] = {
    "cHPS 1/K": {"loss": "chps", "gamma": "1/K"},
    "cHPS 0": {"loss": "chps", "gamma": 0},
    "HPS": {"loss": "hps"},
    "HBL": {"loss": "hbl"},
}
HIERARCHIES = ("full", "weak", "uniform")


def row(loss: str, hierarchy: str, **changes: Any) -> Choice:
    """The row with a loss of the paper's, by its label, and these prototypes."""
    return PROTOTYPE_LOSSES[loss] | {"hierarchy": hierarchy} | changes


def weakened(loss: str, weakening: float) -> Choice:
    """That loss's row at a point of the path from full prototypes, at 0, to uniform ones, at 1."""
    if weakening in (0, 1):
        return row(loss, "uniform" if weakening else "full")
    return row(loss, "weak", weakening=weakening)


PROPOSAL = row("cHPS 1/K", "full")
CROSS_ENTROPY: Choice = {"loss": "ce"}
PROTOTYPE_ROWS = [row(loss, hierarchy) for loss in PROTOTYPE_LOSSES for hierarchy in HIERARCHIES]
ROWS = [*PROTOTYPE_ROWS, CROSS_ENTROPY]
# The prototype row and the baseline that did best on validation images.
FRAME = row("cHPS 1/K", "frame", dim=99)
HXE: Choice = {"loss": "hxe"}
# Frame's control: the same loss and dimension, without the tree.
NO_TREE = row("cHPS 1/K", "uniform", dim=99)
STRONG: Choice = {"recipe": "strong"}
MIXED: Choice = {"recipe": "mixed"}
MIXED_ENSEMBLE: Choice = {"recipe": "mixed-ensemble"}
# Cross-entropy under mixed, at the rate that did best on validation images.
MIXED_CROSS_ENTROPY = CROSS_ENTROPY | MIXED | {"learning_rate": 0.00025}
# What the study long changes: four times the epochs of quick.
LONGER: Choice = {"epochs": 160}
# What the study plankton sets, so that strong runs there as it does on CIFAR-100.
AS_ON_CIFAR: Choice = {"epochs": 40, "image_size": 32, "mirror": True}
# What the study cub2010 sets, so that its birds are treated as those of cub200 are.
AS_ON_CUB: Choice = {"taxonomy": "cub200", "mirror": True}
# Frame has one dimension fewer than there are classes, and there are 109 kinds of plankton.
PLANKTON_FRAME = FRAME | {"dim": 108}
# ChimeraMix with AutoAugment (Reinders et al. 2022), at 10 per class, as a leaderboard quotes it.
BEST_PUBLISHED = 35.02


def under(recipe: str, choice: Choice) -> Choice:
    """That row as we ran it under a recipe, with its own rate if it has one."""
    plain = choice | {"recipe": recipe}
    return MIXED_CROSS_ENTROPY if plain == CROSS_ENTROPY | MIXED else plain


def _settings(choice: Choice) -> Settings:
    return Settings.parse({name: choice[name] for name in choice if name not in CONTENT_COLUMNS.values()})


def label(choice: Choice) -> str:
    """A row's name in the tables, such as "cHPS 1/K, full"."""
    return method_of(_settings(choice).defining()).label


def minus(first: Choice, second: Choice, prefix: str = "") -> Cell:
    """The name of a table's line that subtracts one row from another."""
    return Cell(prefix + label(first), aside=f"minus {label(second)}")


@dataclass(frozen=True)
class Difference(Estimate):
    """A paired difference. Each seed gives one value, its mean over the sizes.

    Attributes:
        by_shots: The same difference at each number of images per class.
    """

    by_shots: dict[int, Estimate]

    @property
    def verdict(self) -> str:
        """On the statement that it is positive. A size that clearly disagrees stops that holding."""
        if self.clear_sign < 0:
            return FAILS
        agreed = all(difference.clear_sign >= 0 for difference in self.by_shots.values())
        return HOLDS if self.clear_sign > 0 and agreed else UNDECIDED

    def __repr__(self) -> str:
        return f"{signed(self.mean)} [{interval_text(self)}]" if self.interval else signed(self.mean)


def joint_verdict(differences: Iterable[Difference]) -> str:
    """On the statement that all of these are positive."""
    kinds = {difference.verdict for difference in differences}
    return FAILS if FAILS in kinds else HOLDS if kinds == {HOLDS} else UNDECIDED


def _key(run: Row) -> tuple[Any, ...]:
    return tuple(shown(run[name]) if name in CONTENT_COLUMNS else run[name] for name in DEFINING)


def _is_same(run: Row, name: str, value: Any) -> bool:
    """Whether a run has this setting. What counts by its content is found by its file's name alone."""
    return run[name] == value or bool(content_id(run, name) and shown(run[name]) == shown(value))


def _has_version(content: str | None, start: str | None) -> bool:
    """Whether a hash has this start. None asks for no hash, as a released recipe has."""
    return (content or "").startswith(start) if start else not content


@dataclass(frozen=True)
class Study:
    """A folder of finished runs, and the ``grid.yml`` that plans them, if it has one.

    Attributes:
        name: The folder's name.
        purpose: The comment that opens the grid.
        planned: The grid's runs, or without a grid the finished ones.
        rows: The finished runs.
    """

    name: str
    purpose: str
    planned: list[Settings]
    rows: list[Row]

    @property
    def done(self) -> int:
        """How many of the planned runs have finished."""
        # A grid may leave dim to the classes or the prototypes, and name a file from another folder.
        finished = {_key(run | dim) for run in self.rows for dim in ({}, {"dim": None})}
        return sum(_key(settings.defining()) in finished for settings in self.planned)

    @property
    def sections(self) -> list[Section]:
        """Its tables, as ``hproto report`` sorts them."""
        return sections(self.rows)

    def at(self, shots: int) -> Study:
        """With only the runs of one size."""
        return replace(self, rows=[run for run in self.rows if run["shots"] == shots])

    def joined(self, other: Study) -> Study:
        """With the other study's runs too. A run that both have counts once, as this study has it."""
        return replace(self, rows=list({run["run_id"]: run for run in (*other.rows, *self.rows)}.values()))

    def runs(self, choice: Choice) -> list[Row]:
        """The runs with these settings, the grid's images, recipe and held-out split, and other defaults.

        Raises:
            ValueError: If they differ in the content of a part, so that they must not be averaged.
        """
        shared = ("recipe", "evaluation") if "dataset" in choice else ("recipe", *SECTION)
        wanted = _settings({name: getattr(self.planned[0], name) for name in shared} | choice).defining()
        names = [name for name in DEFINING if name in choice or name not in ("seed", "shots")]
        if wanted["dim"] is None:  # The classes, or a file of prototypes, may have set it.
            names.remove("dim")
        starts = {column: choice[column] for column in CONTENT_COLUMNS.values() if column in choice}
        runs = [
            run
            for run in self.rows
            if all(_is_same(run, name, wanted[name]) for name in names)
            and all(_has_version(run.get(column), start) for column, start in starts.items())
        ]
        for name, column in CONTENT_COLUMNS.items():
            if len(found := {run.get(column) for run in runs}) > 1:
                raise ValueError(
                    f"in the study {self.name}, {choice} fits runs with different versions of {name}; "
                    f"add {column} to it, as one of {', '.join(sorted(map(repr, found)))}"
                )
        return runs

    def has(self, *choices: Choice) -> bool:
        """Whether each of these rows has a finished run."""
        return all(map(self.runs, choices))

    def _estimate(self, choice: Choice, shots: int, metric: str) -> Estimate:
        if cell := cell_mean(self.runs(choice | {"shots": shots}), metric):
            return cell
        raise LookupError(f"the study {self.name} has no {metric} for {choice} at {shots} per class")

    def mean(self, choice: Choice, shots: int, metric: str = "accuracy") -> float:
        """A cell's mean over its seeds."""
        return self._estimate(choice, shots, metric).mean

    def cell(self, choice: Choice, shots: int, metric: str = "accuracy", decimals: int = 2) -> Cell:
        """That mean for a table, where it leads to its runs."""
        found = self._estimate(choice, shots, metric)
        return Cell(f"{found.mean:.{decimals}f}", runs=stored_runs(found))

    def contrast(
        self, plus: Sequence[Choice], minus: Sequence[Choice], metric: str = "accuracy"
    ) -> Difference:
        """The sum of some rows minus the sum of others, over the seeds that have them all at every size."""
        cells = [self.runs(choice) for choice in (*plus, *minus)]
        by_seed: dict[int, dict[int, float]] = defaultdict(dict)
        for size in {run["shots"] for run in cells[0]}:
            sized = [[run for run in runs if run["shots"] == size] for runs in cells]
            for seed, value in paired_values(sized[: len(plus)], sized[len(plus) :], metric).items():
                by_seed[seed][size] = value
        sizes = sorted({size for values in by_seed.values() for size in values})
        whole = {seed: values for seed, values in by_seed.items() if len(values) == len(sizes)}
        if not (overall := estimate(fmean(values.values()) for values in whole.values())):
            raise LookupError(f"no seed of the study {self.name} has all of {[*plus, *minus]}")
        used = [run for runs in cells for run in runs if run["seed"] in whole and run["shots"] in sizes]
        by_shots = {
            size: replace(one, runs=[run for run in used if run["shots"] == size])
            for size in sizes
            if (one := estimate(values[size] for values in whole.values()))
        }
        return Difference(overall.mean, overall.deviation, overall.count, by_shots, runs=used)

    def difference(self, first: Choice, second: Choice, metric: str = "accuracy") -> Difference:
        """One row minus another."""
        return self.contrast([first], [second], metric)


def load_study(folder: Path | str) -> Study:
    """The study in a folder: a sweep's ``--out``, or one in which ``hproto.run`` made ``runs/``."""
    folder = Path(folder)
    name, grid = folder.resolve().name, folder / GRID
    by_id = {run["run_id"]: run for run in read_rows(folder)}
    # A grid's sweep keeps its table whole, and that table is what a chapter has on another machine.
    for run in [] if by_id and grid.exists() else folder_rows(folder):
        by_id.setdefault(run["run_id"], run)
    rows = list(by_id.values())
    if grid.exists():
        purpose = grid.read_text(encoding="utf-8-sig").partition("\n")[0].lstrip("# ")
        planned = read_grid(grid)
    else:
        if not rows:
            raise ValueError(f"{folder} is no study: it has no {GRID}, no {TABLE} and no run under {RUNS}/")
        purpose, planned = "", [stored_settings({name: run[name] for name in DEFINING}) for run in rows]
        # The first gives what a choice leaves out.
        planned.sort(key=lambda run: (run.evaluation != Settings.evaluation, run.recipe != Settings.recipe))
    return Study(name, purpose, planned, rows)


def load_studies(results: Path = RESULTS) -> dict[str, Study]:
    """The studies in a folder, by name. By default they are the book's own."""
    files = (file for pattern in (GRID, TABLE, f"{RUNS}/*/{RECORD}") for file in results.glob(f"*/{pattern}"))
    names = sorted({file.relative_to(results).parts[0] for file in files})
    studies = {}
    for name in names:
        study = load_study(results / name)
        rows = [run | {STORED_AS: f"{name}/{run['run_id']}"} for run in study.rows]
        studies[name] = replace(study, name=name, rows=rows)
    return studies


def comparison_table(title: str, columns: Mapping[str, Mapping[Any, Estimate]], note: str = "") -> Table:
    """Paired differences, by column and then by the line's name or cell. A missing one gets a dash."""
    names = dict.fromkeys(name for column in columns.values() for name in column)
    lines: list[list[Cell | str]] = [
        [name, *(difference_cell(column.get(name)) for column in columns.values())] for name in names
    ]
    return Table(title, ["", *columns], [lines], f"{note} {DIFFERENCE_NOTE}".strip())


def quote(**values: object) -> None:
    """Hand values to a chapter's sentences, where ``{glue:text}`` shows each by its name."""
    from myst_nb import glue

    for name, value in values.items():
        glue(name, float(value) if isinstance(value, float) else value, display=False)  # NumPy's print oddly.


@cache
def _printed(dataset: str) -> dict[str, dict[Any, float]]:
    table = paper_results(dataset)
    return {method.label: {size: cell.mean for size, cell in row.items()} for method, row in table.items()}


def printed(dataset: str, choice: Choice) -> dict[Any, float]:
    """The paper's accuracies for a row, by images per class."""
    return _printed(dataset)[label(choice)]


def printed_wins(winner: Choice, rivals: Sequence[Choice]) -> list[bool]:
    """For each column of the paper's two tables, whether a row is ahead of all its rivals."""
    return [
        all(mean > printed(dataset, rival)[size] for rival in rivals)
        for dataset in ("cifar100", "cub200")
        for size, mean in printed(dataset, winner).items()
    ]
