"""The book's stored studies, and the paired comparisons from which its result chapters draw verdicts."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

from scipy.special import stdtr

from hproto import result_tables
from hproto._support.bundled import stored_studies
from hproto.estimates import Estimate, cell_mean, estimate, paired_values
from hproto.images.datasets import DATASETS
from hproto.markup import Cell, Table
from hproto.result_tables import interval_text, signed
from hproto.results import read_rows
from hproto.results.rows import Row
from hproto.settings import DEFINING, Settings
from hproto.summaries import Section, method_of, paper_results, sections
from hproto.sweep.grid import read_grid

RESULTS = stored_studies()
DATASET_NAMES = {name: entry.label for name, entry in DATASETS.items()}
HOLDS, FAILS, UNDECIDED, UNMEASURED = "holds", "fails", "undecided", "not yet measured"

# The settings that pick a row of a study, such as {"loss": "hbl", "hierarchy": "weak"}.
Choice = dict[str, Any]


def chps(gamma: float | str, hierarchy: str, **changes: Any) -> Choice:
    """The row of Eq. 3 with this threshold and these prototypes."""
    return {"loss": "chps", "gamma": gamma, "hierarchy": hierarchy} | changes


PROPOSAL = chps("1/K", "full")
CROSS_ENTROPY: Choice = {"loss": "ce"}
PROTOTYPE_LOSSES: dict[str, Choice] = {
    "cHPS 1/K": {"loss": "chps", "gamma": "1/K"},
    "cHPS 0": {"loss": "chps", "gamma": 0},
    "HPS": {"loss": "hps"},
    "HBL": {"loss": "hbl"},
}
PROTOTYPE_ROWS = [
    loss | {"hierarchy": hierarchy}
    for loss in PROTOTYPE_LOSSES.values()
    for hierarchy in ("full", "weak", "uniform")
]
ROWS = [*PROTOTYPE_ROWS, CROSS_ENTROPY]


def label(choice: Choice) -> str:
    """A row's name in the tables, such as "cHPS 1/K, full"."""
    return method_of(Settings.parse(choice).defining()).label


def listed(items: Iterable[object], separator: str = ", ") -> str:
    """The items as "a, b and c"."""
    *others, last = map(str, items)
    return f"{separator.join(others)}{separator.strip(', ')} and {last}" if others else last


def counted(count: int, noun: str) -> str:
    """A count with its noun: "1 run", "2 runs"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@dataclass(frozen=True)
class Difference:
    """A paired difference. Each seed gives one value, its mean over ``shots``.

    Attributes:
        overall: Over those values.
        shots: The numbers of images per class that every seed used has.
        by_shots: At each size, over all the seeds that have it.
    """

    overall: Estimate
    shots: list[int]
    by_shots: dict[int, Estimate]

    @property
    def verdict(self) -> str:
        """On the statement that it is positive. A size that clearly disagrees stops that holding."""
        if self.overall.clear_sign < 0:
            return FAILS
        agreed = all(difference.clear_sign >= 0 for difference in self.by_shots.values())
        return HOLDS if self.overall.clear_sign > 0 and agreed else UNDECIDED

    @property
    def chance(self) -> float:
        """Student's two-sided p-value against a true difference of zero. One seed shows nothing."""
        overall = self.overall
        if not overall.deviation:
            return float(overall.clear_sign == 0)
        return 2 * float(
            stdtr(overall.count - 1, -abs(overall.mean) * overall.count**0.5 / overall.deviation)
        )

    @property
    def reversal(self) -> str:
        """Where it is clearly positive and where clearly negative, if it is both."""
        ahead, behind = (
            [size for size, difference in self.by_shots.items() if difference.clear_sign == sign]
            for sign in (1, -1)
        )
        return f"ahead at {listed(ahead)}, behind at {listed(behind)}" if ahead and behind else ""

    def __str__(self) -> str:
        overall = self.overall
        if overall.interval is None:
            return f"{signed(overall.mean)} (one seed, so no interval)"
        return f"{signed(overall.mean)} (95% interval {interval_text(overall)}, {overall.count} seeds)"


def verdict(difference: Difference | None) -> str:
    """On the statement that a difference, which may not be measured yet, is positive."""
    return difference.verdict if difference else UNMEASURED


def joint_verdict(verdicts: Iterable[str]) -> str:
    """On the statement that all of several statements are true."""
    kinds = set(verdicts)
    return FAILS if FAILS in kinds else kinds.pop() if len(kinds) == 1 else UNDECIDED


def _pooled(values: dict[int, dict[int, float]]) -> Difference | None:
    """From differences by seed and size. It takes the largest block in which no seed lacks a size."""
    blocks = [
        (sorted(sizes), [seed for seed, other in values.items() if sizes.keys() <= other.keys()])
        for sizes in values.values()
    ]
    if not blocks:
        return None
    shots, seeds = max(
        blocks, key=lambda block: (len(block[1]) > 1, len(block[0]) * len(block[1]), len(block[1]))
    )
    overall = estimate(fmean(values[seed][size] for size in shots) for seed in seeds)
    by_shots = {
        size: difference
        for size in sorted({size for sizes in values.values() for size in sizes})
        if (difference := estimate(sizes[size] for sizes in values.values() if size in sizes))
    }
    return Difference(overall, shots, by_shots) if overall else None


@dataclass(frozen=True)
class Study:
    """A folder with a ``grid.yml`` and, once a run has finished, a ``results.csv``.

    Attributes:
        name: The folder's name.
        purpose: The comment that opens the grid.
        planned: The grid's runs.
        rows: The finished runs.
    """

    name: str
    purpose: str
    planned: list[Settings]
    rows: list[Row]

    @property
    def done(self) -> int:
        """How many of the planned runs have finished."""
        finished = {tuple(run[name] for name in DEFINING) for run in self.rows}
        return sum(tuple(settings.defining().values()) in finished for settings in self.planned)

    @property
    def progress(self) -> str:
        return f"{self.done:,} of {len(self.planned):,} runs"

    @property
    def dataset(self) -> str:
        return self.planned[0].dataset

    @property
    def basis(self) -> str:
        """What a verdict from this study rests on."""
        return f"{self.planned[0].recipe} recipe, {DATASET_NAMES.get(self.dataset, self.dataset)}"

    @property
    def sections(self) -> list[Section]:
        """Its tables, as ``hproto report`` sorts them."""
        return sections(self.rows)

    @property
    def precisions(self) -> dict[tuple[int, int], set[str]]:
        """For each seed and size, the precisions in which its runs were trained."""
        by_draw: dict[tuple[int, int], set[str]] = {}
        for run in self.rows:
            if run.get("precision") and not run["frozen"]:  # A frozen backbone is always run in float32.
                by_draw.setdefault((run["seed"], run["shots"]), set()).add(run["precision"])
        return by_draw

    def evened(self) -> Study:
        """Without the seeds that only some rows of a size have, so that its means compare like with like."""
        seeds: dict[Any, dict[tuple[Any, ...], set[int]]] = {}
        for run in self.rows:
            row = tuple(run[name] for name in DEFINING if name != "seed")
            seeds.setdefault(run["shots"], {}).setdefault(row, set()).add(run["seed"])
        shared = {size: set.intersection(*rows.values()) for size, rows in seeds.items()}
        return replace(self, rows=[run for run in self.rows if run["seed"] in shared[run["shots"]]])

    def at(self, shots: int) -> Study:
        """With only the runs of one size."""
        return replace(self, rows=[run for run in self.rows if run["shots"] == shots])

    def plans(self, *choices: Choice) -> bool:
        """Whether the grid has all these rows."""
        grid = replace(self, rows=[settings.defining() for settings in self.planned])
        return all(map(grid.runs, choices))

    def mean(self, choice: Choice, shots: int, metric: str = "accuracy") -> Estimate | None:
        """A cell's mean over its seeds."""
        return cell_mean(self.runs(choice | {"shots": shots}), metric)

    def best(self, shots: int) -> tuple[Choice, Estimate] | None:
        """The most accurate of the paper's rows at this size, and its mean."""
        cells = [(row, mean) for row in ROWS if (mean := self.mean(row, shots))]
        return max(cells, key=lambda cell: cell[1].mean, default=None)

    def runs(self, choice: Choice) -> list[Row]:
        """The runs with these settings, the grid's dataset and recipe, and every other default."""
        wanted = Settings.parse(
            {"dataset": self.dataset, "recipe": self.planned[0].recipe} | choice
        ).defining()
        names = [name for name in DEFINING if name in choice or name not in ("seed", "shots")]
        return [run for run in self.rows if all(run[name] == wanted[name] for name in names)]

    def contrast(self, plus: Sequence[Choice], minus: Sequence[Choice], metric: str) -> Difference | None:
        """The sum of some rows minus the sum of others, over the seeds and draws that all of them have."""
        cells = [self.runs(choice) for choice in (*plus, *minus)]
        values: dict[int, dict[int, float]] = {}
        for size in sorted({run["shots"] for run in cells[0]} - {"all"}):
            sized = [[run for run in runs if run["shots"] == size] for runs in cells]
            for seed, value in paired_values(sized[: len(plus)], sized[len(plus) :], metric).items():
                values.setdefault(seed, {})[size] = value
        return _pooled(values)

    def difference(self, first: Choice, second: Choice, metric: str = "accuracy") -> Difference | None:
        """One row minus another."""
        return self.contrast([first], [second], metric)


def load_studies(results: str | Path | None = None) -> dict[str, Study]:
    """The studies in a folder, by name. By default they are the book's own."""
    grids = sorted(Path(results or RESULTS).expanduser().glob("*/grid.yml"))
    if not grids:
        raise ValueError(f"{results or RESULTS} holds no study; it needs folders such as table1/grid.yml")
    studies = {}
    for grid in grids:
        opening = grid.read_text(encoding="utf-8-sig").partition("\n")[0]
        purpose = opening.lstrip("# ") if opening.startswith("#") else ""
        studies[grid.parent.name] = Study(grid.parent.name, purpose, read_grid(grid), read_rows(grid.parent))
    return studies


def progress_table(studies: Iterable[Study]) -> Table:
    """Runs done out of runs planned."""
    lines = [[study.name, study.purpose, study.progress.removesuffix(" runs")] for study in studies]
    return Table("What has been run", ["Study", "What it is", "Runs done"], [lines])


def difference_cell(difference: Difference | None, verdicts: bool = False) -> Cell:
    """A difference with its interval, the seeds and sizes that it rests on, and perhaps its verdict."""
    if difference is None:
        return Cell("–")
    sizes = (
        f"{difference.shots[0]} per class" if len(difference.shots) == 1 else f"{len(difference.shots)} sizes"
    )
    cell = result_tables.difference_cell(
        difference.overall, f"{counted(difference.overall.count, 'seed')}, {sizes}"
    )
    return replace(
        cell, aside="; ".join(filter(None, [difference.verdict if verdicts else "", difference.reversal]))
    )


PAPERS_COLUMNS = [Cell("Paper", aside="Table 1"), Cell("Paper", aside="Table 2")]
DIFFERENCE_NOTE = "From two seeds on, ours have a 95% interval, and are bold if it leaves out zero."


def explain_dashes(table: Table, meaning: str = UNMEASURED) -> Table:
    """The table, with what a dash means added to its note if a cell has one."""
    if any(cell in ("–", Cell("–")) for group in table.groups for line in group for cell in line):
        return replace(table, note=f"{table.note} A dash: {meaning}.")
    return table


@cache
def _printed(dataset: str) -> dict[str, dict[Any, float]]:
    table = paper_results(dataset)
    return {method.label: {size: cell.mean for size, cell in row.items()} for method, row in table.items()}


def printed(dataset: str, choice: Choice) -> dict[Any, float]:
    """The paper's accuracies for a row by images per class, or nothing if it has no such row."""
    return _printed(dataset).get(label(choice), {})


def printed_difference(dataset: str, first: Choice, second: Choice, shots: Sequence[int] = ()) -> float:
    """One of the paper's rows minus another, averaged over these columns, or else over all."""
    ahead, behind = printed(dataset, first), printed(dataset, second)
    return fmean(ahead[size] - behind[size] for size in shots or ahead)


def printed_wins(winner: Choice, rivals: Sequence[Choice]) -> list[bool]:
    """For each column of the paper's two tables, whether a row is ahead of all its rivals."""
    return [
        all(mean > printed(dataset, rival)[size] for rival in rivals)
        for dataset in ("cifar100", "cub200")
        for size, mean in printed(dataset, winner).items()
    ]
